/** What a compiled model declares beside its text. */

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { type Client, connect } from "../src";
import { Daemon, doubler, temporaryFolder } from "./support";

let daemon: Daemon;
let client: Client;

before(async () => {
  daemon = await Daemon.start();
  client = await connect({ socket: daemon.socket });
});

after(() => daemon.stop());

function number(value: number): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64LE(BigInt(value));
  return bytes;
}

function sized(text: string): Buffer {
  return Buffer.concat([number(text.length), Buffer.from(text)]);
}

test("a classifier's labels come with the model, and with its id", async () => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "model.mil"), doubler(2));
  assert.equal((await client.load(folder)).interface, undefined);

  const description = "\x52\x05\x0a\x03pet\x5a\x03pet"; // The output "pet", which is the label.
  const head = [number(502), Buffer.alloc(20), sized("generic"), Buffer.alloc(32)];
  const labels = [number(403), number(100), number(2), sized("cat"), sized("dog"), sized("y")];
  const bytes = Buffer.concat([...head, sized(description), ...labels]);
  writeFileSync(join(folder, "coremldata.bin"), bytes);
  const model = await client.load(folder);
  assert.deepEqual(model.interface, {
    inputs: [],
    outputs: [{ name: "pet", port: "y", type: "label", description: "" }],
    labels: ["cat", "dog"],
    metadata: { custom: {} },
  });
  assert.deepEqual((await client.load(model.id)).interface, model.interface);
});
