/** Outputs whose shapes depend on the inputs' values. */

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { type Client, connect } from "../src";
import { Daemon, program } from "./support";

let daemon: Daemon;
let client: Client;

before(async () => {
  daemon = await Daemon.start();
  client = await connect({ socket: daemon.socket });
});

after(() => daemon.stop());

test("an output has its true length, with its shape beside it", async () => {
  const mil = program("tensor<fp32, [2, 2]> x", "tensor<int32, [?, 2]> y = non_zero(x = x);", "y");
  const model = await client.load({ mil }, { device: "cpu" });
  assert.deepEqual([model.outputs[0].shape, model.outputs[0].shapePort], [[4, 2], "y_shape"]);
  const { y, y_shape: shape } = await model.run({ x: [0, 5, 0, 7] });
  assert.deepEqual([...y], [0, 1, 1, 1]);
  assert.deepEqual([...shape], [2, 2]);
});

test("so has one whose room is too large to come in a reply", async () => {
  const body = "tensor<fp32, [?]> y = fill(shape = size, value = fp32(2));";
  const mil = program("tensor<int32, [1]> size", body, "y");
  const model = await client.load({ mil }, { device: "cpu" });
  assert.deepEqual([...(await model.run({ size: [3] })).y], [2, 2, 2]);
});
