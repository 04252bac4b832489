import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { type Client, connect } from "../src";
import { Daemon, doubler, program, ROOT, shifter, weightFile } from "./support";

interface Status {
  clients: { app: string; priority: string; models: number; surfaces: number; plans: number }[];
  cache: { uploaded_bytes: number };
}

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

async function status(): Promise<Status> {
  return (await client.status()) as unknown as Status;
}

function saveModel(name: string, mil: string, weights?: Buffer): string {
  const folder = join(daemon.folder, name);
  mkdirSync(join(folder, "weights"), { recursive: true });
  writeFileSync(join(folder, "model.mil"), mil);
  if (weights) writeFileSync(join(folder, "weights/weight.bin"), weights);
  return folder;
}

test("a float16 model takes and gives float32 arrays", async () => {
  const model = await client.load({ mil: doubler(3) });
  assert.deepEqual(model.inputs, [{ name: "x", dtype: "float16", shape: [1, 3], flexible: false }]);
  const { y } = await model.run({ x: new Float32Array([1, -2, 0.25]) });
  assert.deepEqual(y, new Float32Array([2, -4, 0.5]));
});

test("a model is uploaded once, from disk or memory, and then known by its id", async () => {
  const weights = weightFile(5 << 20);
  const first = await client.load(saveModel("with space.mlmodelc", shifter(), weights));
  const uploaded = (await status()).cache.uploaded_bytes;
  const second = await client.load({ mil: shifter(), files: { "weights/weight.bin": weights } });
  const third = await client.load(first.id.slice(0, 12));
  assert.deepEqual([first.cached, second.cached, second.id], [false, true, first.id]);
  assert.equal((await status()).cache.uploaded_bytes, uploaded);
  assert.deepEqual([...(await third.run({ x: [1, 2, 3, 4] })).y], [11, 22, 33, 44]);
});

test("loads at the same time do not mix their uploads", async () => {
  const loads = [2, 3, 4].map((megabytes) =>
    client.load({ mil: shifter(), files: { "weights/weight.bin": weightFile(megabytes << 20) } }),
  );
  for (const model of await Promise.all(loads)) {
    assert.deepEqual([...(await model.run({ x: [0, 0, 0, 0] })).y], [10, 20, 30, 40]);
  }
});

test("tensors larger than a frame go in chunks, and calls do not mix", async () => {
  const count = 3_000_001;
  const model = await client.load({ mil: doubler(count) }, { device: "cpu" });
  const ramp = (start: number) => new Float32Array(count).map((_, i) => (start + i) % 1021);
  const results = await Promise.all([model.run({ x: ramp(0) }), model.run({ x: ramp(5) })]);
  [0, 5].forEach((start, call) => {
    assert.equal(results[call].y.length, count);
    assert.ok(results[call].y.every((value, i) => value === 2 * ((start + i) % 1021)));
  });
});

test("more calls than the queue holds each get their own answer", async () => {
  const model = await client.load({ mil: doubler(1) });
  const x = [0];
  const calls = Array.from({ length: 1000 }, (_, i) => model.run({ x: x.fill(i) }));
  (await Promise.all(calls)).forEach(({ y }, i) => assert.equal(y[0], 2 * i));
});

test("more loads and requests at once than the daemon admits wait their turn", async () => {
  const { id } = await client.load({ mil: doubler(2) });
  const models = await Promise.all(Array.from({ length: 1200 }, () => client.load(id)));
  assert.deepEqual([...(await models[1199].run({ x: [1, 2] })).y], [2, 4]);
  await Promise.all(models.map((model) => model.free()));
});

test("state lasts from call to call, and can be set and read", async () => {
  const type = "tensor<fp16, [2]>";
  const body = `${type} old = read_state(input = total)[name = string("old")];
    ${type} y = add(x = old, y = x)[name = string("y")];
    write_state(data = y, input = total)[name = string("write")];`;
  const model = await client.load({ mil: program(`state<${type}> total, ${type} x`, body, "y") });
  await model.run({ x: [1, 2] });
  assert.deepEqual([...(await model.run({ x: [1, 2] })).y], [2, 4]);
  await model.run({ x: [1, 2], total: [10, 10] });
  assert.deepEqual([...(await model.readState()).total], [11, 12]);
});

test("a flexible input takes the shape that it is loaded with", async () => {
  const model = await client.load({ mil: doubler("?") }, { shapes: { x: [1, 5] } });
  assert.deepEqual(model.outputs[0].shape, [1, 5]);
});

test("free lets calls finish, then gives everything back", async () => {
  const own = await connect({ socket: daemon.socket, app: "tidy", priority: "background" });
  const model = await own.load({ mil: doubler(1 << 20) }, { device: "cpu" });
  const running = model.run({ x: new Float32Array(1 << 20).fill(3) });
  await model.free();
  assert.equal((await running).y.at(-1), 6);
  const held = (await status()).clients.find(({ app }) => app === "tidy");
  assert.equal(held?.priority, "background");
  assert.deepEqual([held.models, held.surfaces, held.plans], [0, 0, 0]);
  await assert.rejects(model.run({ x: [] }), { code: "not_found", message: /freed/ });
  own.close();
});

test("mistakes are named, and the session goes on", async () => {
  const model = await client.load({ mil: doubler(2) });
  await assert.rejects(model.run({}), { message: 'missing "x" float16 [1, 2]' });
  await assert.rejects(model.run({ X: [1, 2] }), { message: /no input "X".*takes "x"/ });
  await assert.rejects(model.run({ x: [1, 2] }, { deadlineMs: 1e-6 }), { code: "expired" });
  await assert.rejects(client.load(model.id, { device: "gpu" as "cpu" }), /none of auto, ane, cpu/);
  await assert.rejects(client.load(join(daemon.folder, "absent")), { code: "not_found" });
  await assert.rejects(client.load(saveModel("bare", shifter())), /bare\/weights\/weight\.bin/);
  await assert.rejects(client.load(saveModel("broken", doubler(2).replace("add(", "add(="))), {
    code: "invalid_model",
    message: /broken\/model\.mil:4:/,
  });
  writeFileSync(join(daemon.folder, "outside.bin"), weightFile());
  await assert.rejects(client.load(saveModel("reaching", shifter("../outside.bin"))), {
    code: "invalid_model",
  });
  assert.deepEqual([...(await model.run({ x: [1, 2] }, { deadlineMs: 60_000 })).y], [2, 4]);
});

test("when the daemon dies, no call is left waiting", async () => {
  const doomed = await Daemon.start();
  const model = await (await connect({ socket: doomed.socket })).load({ mil: doubler(1) });
  const calls = Promise.allSettled(Array.from({ length: 2000 }, () => model.run({ x: [1] })));
  await doomed.stop("SIGKILL");
  assert.equal((await calls).at(-1)?.status, "rejected");
  await assert.rejects(model.run({ x: [1] }), { code: "disconnected" });
});

const mnist = join(ROOT, "../shared/corpus/mnist");

test("a package reads a drawn 7", { skip: !existsSync(mnist) && "no corpus" }, async () => {
  const model = await client.load(join(mnist, "base.mlpackage"));
  const pixels = new Float32Array(new Uint8Array(readFileSync(`${mnist}/input.Input3.f32`)).buffer);
  const outputs = await model.run({ Input3: pixels });
  const scores = [...(outputs[model.outputs[0].name] as Float32Array)];
  assert.equal(scores.indexOf(Math.max(...scores)), 7);
});
