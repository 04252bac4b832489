/** Ports, and tensors between JavaScript's arrays and a port's bytes. */

import { AnebError } from "./errors";
import { HALF_OVERFLOW, halfFromNumber, numberFromHalf } from "./half";

const storage = {
  float16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
};

export type Dtype = keyof typeof storage;

export interface Port {
  readonly name: string;
  readonly dtype: Dtype;
  readonly shape: readonly number[];
  /** Whether `load` can give this input another shape. */
  readonly flexible: boolean;
  /** For an output whose shape varies: the output that holds it. `shape` is then its room. */
  readonly shapePort?: string;
}

/** A flat array in C order. float16 comes as a Float32Array, and bool as a Uint8Array. */
export type Tensor = InstanceType<(typeof storage)[Dtype]>;

/** Any flat array or typed array, in C order. */
export type TensorLike = ArrayLike<number | bigint | boolean>;

/** @internal */
export function isDtype(name: string): name is Dtype {
  return Object.hasOwn(storage, name);
}

function elementCount(port: Port): number {
  return port.shape.reduce((count, size) => count * size, 1);
}

/** @internal */
export function byteLength(port: Port): number {
  return elementCount(port) * storage[port.dtype].BYTES_PER_ELEMENT;
}

/** @internal */
export function describePort(port: Port): string {
  return `"${port.name}" ${port.dtype} [${port.shape.join(", ")}]`;
}

function refuse(port: Port, fault: string): AnebError {
  return new AnebError("invalid_argument", `${describePort(port)} cannot take ${fault}`);
}

function refuseElement(port: Port, values: TensorLike, index: number): AnebError {
  return refuse(port, `${String(values[index])}, at index ${index}`);
}

/** Nested arrays, strings and holes would otherwise turn into numbers unseen. */
function numberAt(port: Port, values: TensorLike, index: number): number {
  const value = values[index];
  if (typeof value === "number") return value;
  if (typeof value === "bigint" || typeof value === "boolean") return Number(value);
  throw refuse(port, `the ${typeof value} at index ${index}; give a flat array of numbers`);
}

function storeHalves(port: Port, values: TensorLike, out: Uint16Array): void {
  if (values instanceof Uint16Array) {
    throw refuse(port, "a Uint16Array, which may be numbers or raw bits; give a Float32Array");
  }
  for (let index = 0; index < out.length; index++) {
    const value = numberAt(port, values, index);
    if (Math.abs(value) >= HALF_OVERFLOW && Number.isFinite(value)) {
      throw refuseElement(port, values, index);
    }
    out[index] = halfFromNumber(value);
  }
}

function storeBigIntegers(port: Port, values: TensorLike, out: BigInt64Array | BigUint64Array) {
  for (let index = 0; index < out.length; index++) {
    if (!Number.isInteger(numberAt(port, values, index))) throw refuseElement(port, values, index);
    const value = BigInt(values[index]);
    out[index] = value;
    if (out[index] !== value) throw refuseElement(port, values, index);
  }
}

function storeNumbers(port: Port, values: TensorLike, out: Tensor): void {
  const isFloat = port.dtype.startsWith("float");
  for (let index = 0; index < out.length; index++) {
    const value = numberAt(port, values, index);
    out[index] = value;
    const fits = isFloat
      ? Number.isFinite(out[index]) || !Number.isFinite(value)
      : out[index] === value && (port.dtype !== "bool" || value <= 1);
    if (!fits) throw refuseElement(port, values, index);
  }
}

/**
 * Copies the values. Floats are rounded; anything else that does not fit is an error.
 * @internal
 */
export function encodeTensor(port: Port, values: TensorLike): Uint8Array {
  const count = elementCount(port);
  if (values.length !== count) {
    const given = values.length === undefined ? "that" : `${values.length} values`;
    throw refuse(port, `${given}; give a flat array of ${count}`);
  }
  const out = new storage[port.dtype](count);
  const bytes = new Uint8Array(out.buffer);
  if (port.dtype === "float16") {
    storeHalves(port, values, out as Uint16Array);
  } else if (port.dtype !== "bool" && values instanceof storage[port.dtype]) {
    bytes.set(new Uint8Array(values.buffer, values.byteOffset, values.byteLength));
  } else if (out instanceof BigInt64Array || out instanceof BigUint64Array) {
    storeBigIntegers(port, values, out);
  } else {
    storeNumbers(port, values, out);
  }
  return bytes;
}

/**
 * Takes over the buffer.
 * @internal
 */
export function decodeTensor(port: Port, buffer: ArrayBuffer): Tensor {
  if (port.dtype !== "float16") return new storage[port.dtype](buffer);
  const halves = new Uint16Array(buffer);
  const floats = new Float32Array(halves.length);
  for (let index = 0; index < halves.length; index++) floats[index] = numberFromHalf(halves[index]);
  return floats;
}
