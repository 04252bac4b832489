import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";

import { connect } from "../src";
import { encodeFrame, FrameReader } from "../src/wire";
import { ROOT, temporaryFolder } from "./support";

const page = readFileSync(join(ROOT, "docs/protocol.md"), "utf8");
const golden = [...page.matchAll(/```frame\n(\w+)\n(\{[^`]*\})\n([0-9a-f\s]+)```/g)].map(
  ([, type, json, hex]) => ({
    type,
    message: JSON.parse(json) as { id: number },
    bytes: Buffer.from(hex.replace(/\s/g, ""), "hex"),
  }),
);
const replies = golden.filter(({ type }) => type === "Reply");

/** As the page writes it: without defaults, and with bytes in base64. */
function asOnThePage(value: unknown): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  if (Array.isArray(value)) return value.map(asOnThePage);
  if (typeof value !== "object" || value === null) return value;
  const isSet = (field: unknown) =>
    field && field !== "ROLE_INPUT" && !(Array.isArray(field) && field.length === 0);
  const fields = Object.entries(value).filter(([, field]) => isSet(field));
  return Object.fromEntries(fields.map(([key, field]) => [key, asOnThePage(field)]));
}

test("requests are encoded as the protocol page says", () => {
  assert.equal(golden.length, page.split("```frame").length - 1);
  assert.ok(replies.length > 0 && replies.length < golden.length);
  for (const { message, bytes } of golden.filter(({ type }) => type === "Request")) {
    const { id, ...request } = message;
    assert.deepEqual(encodeFrame(id, request), bytes);
  }
});

test("the page's replies are decoded, however the stream is cut", () => {
  const stream = Buffer.concat(replies.map(({ bytes }) => bytes));
  for (const size of [1, 3, 8, 50, stream.length]) {
    const reader = new FrameReader();
    const decoded = [];
    for (let at = 0; at < stream.length; at += size) {
      decoded.push(...reader.read(stream.subarray(at, at + size)));
    }
    assert.deepEqual(
      decoded.map(asOnThePage),
      replies.map(({ message }) => message),
    );
  }
});

test("a socket that is not the daemon's is named for that", async (context) => {
  const folder = temporaryFolder();
  const socket = join(folder, "socket");
  await assert.rejects(connect({ socket }), { code: "no_daemon", message: /anebd/ });
  const server = createServer((peer) => peer.resume().end("HTTP/1.1 400 Bad Request\r\n\r\n"));
  context.after(() => server.close(() => rmSync(folder, { recursive: true })));
  await once(server.listen(socket), "listening");
  await assert.rejects(connect({ socket }), { code: "protocol" });
});
