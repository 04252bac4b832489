import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Daemon, doubler, ROOT } from "./support";

/** It never closes its client, and must exit all the same. */
const SCRIPT = `
import { connect } from "aneb";
const model = await (await connect()).load("model.mil");
console.log((await model.run({ x: [1, 2] })).y.join());
`;

test("the tarball runs a model outside the checkout", async (context) => {
  const daemon = await Daemon.start();
  context.after(() => daemon.stop());
  const env = { ...process.env, ANEB_SOCKET: daemon.socket };
  const run = (command: string, ...words: string[]) =>
    execFileSync(command, words, { cwd: daemon.folder, env, encoding: "utf8", timeout: 120_000 });
  // It is built already, and other tests are reading the result.
  const tarball = run("npm", "pack", "--silent", "--ignore-scripts", join(ROOT, "client/node"));
  writeFileSync(join(daemon.folder, "package.json"), "{}");
  run("npm", "install", "--silent", "--prefer-offline", "--no-audit", `./${tarball.trim()}`);
  writeFileSync(join(daemon.folder, "model.mil"), doubler(2));
  writeFileSync(join(daemon.folder, "main.mjs"), SCRIPT);
  assert.equal(run(process.execPath, "main.mjs"), "2,4\n");
});
