/** What a model says of its parts. A split needs an ANE, for which the stand-in serves on Linux. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { type Client, connect } from "../src";
import { Daemon, doubler, program, ROOT } from "./support";

const SQUARE = "tensor<fp32, [128, 128]>";
const SHUFFLED_SQUARE = program(
  `${SQUARE} x, tensor<int32, [128]> order`,
  `${SQUARE} rows = gather(x = x, indices = order, axis = int32(0));
   ${SQUARE} y = matmul(x = rows, y = rows);`,
  "y",
);

let daemon: Daemon;
let client: Client;

before(async () => {
  process.env.LD_LIBRARY_PATH = join(ROOT, "build/tests/standin/lib");
  daemon = await Daemon.start();
  client = await connect({ socket: daemon.socket });
});

after(() => daemon.stop());

test("float32 stays on the CPU, as one part", async () => {
  const model = await client.load({ mil: SHUFFLED_SQUARE });
  assert.deepEqual([model.aneShare, model.parts.map((part) => part.device)], [0, ["cpu"]]);
});

test("fp16 lets it be split", { skip: process.platform !== "linux" }, async () => {
  const model = await client.load({ mil: SHUFFLED_SQUARE }, { precision: "fp16" });
  const [first, second] = model.parts;
  assert.deepEqual([first.device, first.op, first.line], ["cpu", "gather", 4]);
  assert.deepEqual([second.device, second.ops.matmul, second.reason], ["ane", 1, undefined]);
  assert.ok(model.aneShare > 0.99);
});

test("a load tells its states in order", async () => {
  const states: string[] = [];
  await client.load(
    { mil: doubler(5) },
    { device: "cpu", progress: (state) => states.push(state) },
  );
  const slow = ["reading", "uploading", "importing", "compiling"];
  assert.deepEqual(
    states.filter((state) => slow.includes(state)),
    slow,
  );
});
