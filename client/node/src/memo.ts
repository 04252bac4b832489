/**
 * Remembers files' hashes, in the file that libaneb keeps beside the socket. The format and the
 * reasons are in client/lib/sources/memo.c. Any failure here is only a miss.
 */

import { createHash } from "node:crypto";
import { closeSync, constants, fstatSync, openSync, readSync, writeSync } from "node:fs";

import type { SourceFile } from "./source";

const SMALLEST_FILE = 64 << 10;
const SLOT_COUNT = 1n << 16n;
const HASH_BYTES = 32;
const SAMPLE_COUNT = 16;
const SAMPLE_BYTES = 256;
const COARSE_TICK_MS = 3000;
export const FINE_TICK_MS = 20;

/** What tells a file's present content from any that it had before. */
export interface Stamp {
  digest: Buffer;
  place: number;
  /** As Date.now(). Until then, a change could leave the dates as they are. */
  settlesAt: number;
}

export function stampOf(file: SourceFile): Stamp | undefined {
  if (file.descriptor === undefined || file.size < SMALLEST_FILE) return undefined;
  const { dev, ino, size, mtimeNs, ctimeNs } = fstatSync(file.descriptor, { bigint: true });
  const digest = createHash("sha256").update(BigInt64Array.of(dev, ino, size, mtimeNs, ctimeNs));
  const gap = Math.floor((file.size - SAMPLE_BYTES) / (SAMPLE_COUNT - 1));
  for (let i = 0; i < SAMPLE_COUNT; i++) digest.update(file.read(gap * i, SAMPLE_BYTES));
  const tick = ctimeNs % 1_000_000_000n ? FINE_TICK_MS : COARSE_TICK_MS;
  return {
    digest: digest.digest(),
    place: Number(ino % SLOT_COUNT) * 2 * HASH_BYTES,
    settlesAt: Number(ctimeNs / 1_000_000n) + tick,
  };
}

function slotFor(stamp: Stamp, hash: Uint8Array): Buffer {
  return Buffer.concat([hash, createHash("sha256").update(stamp.digest).update(hash).digest()]);
}

export class Memo {
  constructor(private readonly socket: string) {}

  recall(stamp: Stamp): Uint8Array | undefined {
    const slot = Buffer.alloc(2 * HASH_BYTES);
    this.use(constants.O_RDONLY, (memo) => readSync(memo, slot, 0, slot.length, stamp.place));
    const hash = slot.subarray(0, HASH_BYTES);
    return slot.equals(slotFor(stamp, hash)) ? hash : undefined;
  }

  /** The file must have been read wholly after `settlesAt`. */
  keep(file: SourceFile, stamp: Stamp, hash: Uint8Array): void {
    if (stampOf(file)?.digest.equals(stamp.digest)) this.write(stamp, slotFor(stamp, hash));
  }

  forget(stamp: Stamp): void {
    this.write(stamp, Buffer.alloc(2 * HASH_BYTES));
  }

  private write(stamp: Stamp, slot: Buffer): void {
    const flags = constants.O_WRONLY | constants.O_CREAT;
    this.use(flags, (memo) => writeSync(memo, slot, 0, slot.length, stamp.place));
  }

  private use(flags: number, task: (memo: number) => void): void {
    let memo: number | undefined;
    try {
      const careful = constants.O_NOFOLLOW | constants.O_NONBLOCK;
      memo = openSync(`${this.socket}.hashes`, flags | careful, 0o600);
      const facts = fstatSync(memo);
      const isOurs = facts.uid === process.geteuid?.() && !(facts.mode & 0o022);
      if (isOurs && facts.isFile() && facts.nlink === 1) task(memo);
    } catch {
      // The file is hashed again, which is slower and as right.
    } finally {
      if (memo !== undefined) closeSync(memo);
    }
  }
}
