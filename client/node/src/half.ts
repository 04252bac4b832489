/** IEEE half-precision numbers as their 16 bits, since Node 20 has no Float16Array. */

const SIGN = 0x8000;
const INFINITE = 0x7c00;
const QUIET_NAN = 0x7e00;
const FRACTION_BITS = 10;
const MIN_EXPONENT = -14;

/** Halfway from the largest half, 65504, to the next step: from here on, values are infinite. */
export const HALF_OVERFLOW = 65520;

/** The spacing of halves, for each value of the exponent field. */
const spacing = Float64Array.from({ length: 32 }, (_, field) => 2 ** (Math.max(field, 1) - 25));

/** Rounds once, to nearest, ties to even. */
export function halfFromNumber(value: number): number {
  if (Number.isNaN(value)) return QUIET_NAN;
  const sign = value < 0 || Object.is(value, -0) ? SIGN : 0;
  const magnitude = Math.abs(value);
  if (magnitude >= HALF_OVERFLOW) return sign | INFINITE;
  const binade = 31 - Math.clz32((magnitude * 2 ** -MIN_EXPONENT) | 1);
  const steps = magnitude / spacing[binade + 1] + 2 ** 52 - 2 ** 52;
  // The leading one, and any carry from rounding, add themselves to the exponent field.
  return sign | ((binade << FRACTION_BITS) + steps);
}

export function numberFromHalf(half: number): number {
  const field = (half & INFINITE) >> FRACTION_BITS;
  const fraction = half & ((1 << FRACTION_BITS) - 1);
  let magnitude = (field > 0 ? fraction + (1 << FRACTION_BITS) : fraction) * spacing[field];
  if ((half & INFINITE) === INFINITE) magnitude = fraction ? NaN : Infinity;
  return half & SIGN ? -magnitude : magnitude;
}
