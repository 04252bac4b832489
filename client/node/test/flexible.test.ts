/** One model for every shape. */

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { type Client, connect } from "../src";
import { Daemon, doubler, program } from "./support";

const ONE = "tensor<fp32, [1]>";
const SUMMER = program(
  `state<${ONE}> total, tensor<fp32, [?]> x`,
  `${ONE} sum = reduce_sum(x = x, axes = tensor<int32, [1]>([0]), keep_dims = bool(true));
   ${ONE} old = read_state(input = total);
   ${ONE} next = add(x = old, y = sum);
   write_state(data = next, input = total);
   tensor<fp32, [?]> y = add(x = x, y = next);`,
  "y",
);

let daemon: Daemon;
let client: Client;

before(async () => {
  daemon = await Daemon.start();
  client = await connect({ socket: daemon.socket });
});

after(async () => {
  client.close();
  await daemon.stop();
});

test("calls at different shapes run in order, on one state and one import", async () => {
  const model = await client.load({ mil: SUMMER }, { device: "cpu", flexible: true });
  const calls = [[1, 2], [10], [0, 0, 0], [1, 1, 1]].map((x) =>
    model.run({ x }, { shapes: { x: [x.length] } }),
  );
  const results = (await Promise.all(calls)).map(({ y }) => [...y]);
  assert.deepEqual(results, [[4, 5], [23], [13, 13, 13], [17, 17, 17]]);
  assert.deepEqual(model.outputs[0].shape, [3]);
  await assert.rejects(model.run({ x: [1] }, { shapes: { x: [1, 1] } }), /not \[1, 1\]/);
  assert.deepEqual([...(await model.readState()).total], [16]);
  const { cache, clients } = (await client.status()) as {
    cache: { imports: number };
    clients: { models: number; surfaces: number; plans: number }[];
  };
  assert.equal(cache.imports, 2); // The second only put the refusal into words.
  assert.deepEqual([clients[0].models, clients[0].surfaces, clients[0].plans], [1, 3, 1]);
});

test("a model with fixed shapes takes none with a call", async () => {
  const model = await client.load({ mil: doubler(2) }, { device: "cpu" });
  await assert.rejects(model.run({ x: [1] }, { shapes: { x: [1, 1] } }), /load it as flexible/);
});
