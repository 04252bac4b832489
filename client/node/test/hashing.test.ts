/** A model's files are read no more often than they must be. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { type Client, connect } from "../src";
import { Daemon, ROOT, shifter, weightFile } from "./support";

const PADDING = 6 << 20;
const onLinux = { skip: process.platform !== "linux" };

let daemon: Daemon;
let client: Client;

before(async () => {
  daemon = await Daemon.start();
  client = await connect({ socket: daemon.socket });
});

after(() => daemon.stop());

function saveModel(name: string, padding: number): string {
  const folder = join(daemon.folder, name);
  fs.mkdirSync(folder);
  fs.writeFileSync(join(folder, "model.mil"), shifter("w.bin"));
  fs.writeFileSync(join(folder, "w.bin"), weightFile(padding));
  return folder;
}

async function timesRead(action: () => Promise<unknown>): Promise<number> {
  const reads = () => Number(/rchar: (\d+)/.exec(fs.readFileSync("/proc/self/io", "utf8"))?.[1]);
  const earlier = reads();
  await action();
  return Math.round((reads() - earlier) / PADDING);
}

test("a new model is read once, and then only after a change", onLinux, async () => {
  const folder = saveModel("new", PADDING);
  assert.equal(await timesRead(() => client.load(folder)), 1);
  assert.equal(await timesRead(() => client.load(folder)), 0);
  const changed = weightFile(PADDING);
  changed.writeFloatLE(7, changed.length - 4);
  fs.writeFileSync(join(folder, "w.bin"), changed);
  const { y } = await (await client.load(folder)).run({ x: [0, 0, 0, 0] });
  assert.deepEqual([...y], [10, 20, 30, 7]);
});

test("what the command line has hashed is not hashed here", onLinux, async () => {
  const folder = saveModel("compiled", PADDING + 64);
  execFileSync(join(ROOT, "build/bin/aneb"), ["compile", folder, "--socket", daemon.socket]);
  assert.equal(await timesRead(() => client.load(folder)), 0);
});

test("a model over the limit is refused unread", onLinux, async () => {
  const folder = saveModel("sparse", 0);
  fs.truncateSync(join(folder, "w.bin"), 17 * 2 ** 30);
  assert.equal(await timesRead(() => assert.rejects(client.load(folder), /max-model-bytes/)), 0);
});
