import assert from "node:assert/strict";
import { test } from "node:test";

import { halfFromNumber, numberFromHalf } from "../src/half";
import { type Dtype, encodeTensor, type TensorLike } from "../src/tensor";

function encode(dtype: Dtype, values: TensorLike, count = values.length): number[] {
  return [...encodeTensor({ name: "x", dtype, shape: [count], flexible: false }, values)];
}

test("halves have the values that IEEE 754 gives them", () => {
  const known = [
    [0x0001, 2 ** -24],
    [0x03ff, 1023 * 2 ** -24],
    [0x0400, 2 ** -14],
    [0x3555, 0.333251953125],
    [0x3c00, 1],
    [0x7bff, 65504],
    [0x7c00, Infinity],
    [0x7e00, NaN],
    [0x8000, -0],
    [0xc000, -2],
  ];
  for (const [bits, value] of known) {
    assert.equal(numberFromHalf(bits), value);
    assert.equal(halfFromNumber(value), bits);
  }
});

test("every gap between halves rounds to nearest, ties to even", () => {
  for (let bits = 0; bits < 0x7bff; bits++) {
    const middle = (numberFromHalf(bits) + numberFromHalf(bits + 1)) / 2;
    assert.equal(halfFromNumber(middle), bits + (bits & 1));
    assert.equal(halfFromNumber(middle * (1 - 2 ** -40)), bits);
    assert.equal(halfFromNumber(middle * (1 + 2 ** -40)), bits + 1);
  }
});

test("arrays of any kind are converted, little-endian", () => {
  assert.deepEqual(encode("float16", new Float32Array([1, -Infinity])), [0, 0x3c, 0, 0xfc]);
  assert.deepEqual(encode("int16", new BigInt64Array([-2n])), [0xfe, 0xff]);
  assert.deepEqual(encode("int16", new Int16Array([7, 258, 9]).subarray(1, 2)), [2, 1]);
  assert.deepEqual(encode("uint64", [2n ** 64n - 1n]), Array(8).fill(0xff));
  assert.deepEqual(encode("bool", [true, 0]), [1, 0]);
});

test("what does not fit is an error that names the port", () => {
  const cases: [Dtype, unknown[] | Uint16Array, RegExp][] = [
    ["float16", [0, 70000], /"x" float16 \[2\] cannot take 70000, at index 1/],
    ["float16", new Uint16Array(2), /raw bits/],
    ["float32", [0, 1e39], /1e\+39/],
    ["float32", [[1], [2]], /flat array/],
    ["float32", ["1", "2"], /string/],
    ["float32", [1, 2, 3], /3 values; give a flat array of 2/],
    ["int32", [0, 2 ** 31], /2147483648/],
    ["int32", [0.5, 0], /0\.5/],
    ["int32", [NaN, 0], /NaN/],
    ["int64", [0n, 2n ** 63n], /9223372036854775808/],
    ["uint8", [0, -1], /-1/],
    ["bool", [0, 2], /2, at index 1/],
  ];
  for (const [dtype, values, message] of cases) {
    assert.throws(() => encode(dtype, values as TensorLike, 2), { name: "AnebError", message });
  }
});
