/** The exchange that loads a model: offer hashes, upload what the cache lacks, and ask again. */

import { createHash } from "node:crypto";
import { setImmediate, setTimeout } from "node:timers/promises";

import type { Follower } from "./connection";
import { AnebError } from "./errors";
import { inChunks } from "./gate";
import { FINE_TICK_MS, type Stamp, stampOf } from "./memo";
import type { Session } from "./session";
import type { Source, SourceFile } from "./source";
import * as wire from "./wire";

/** Each round adds files or uploads some. Only a cache that keeps evicting them needs many. */
const MOST_ROUNDS = 16;
const MOST_TEXT_BYTES = 2 ** 31;
const SMALLEST_UNHASHED = 4 << 20;
const HASH_BLOCK_BYTES = 1 << 20;

interface Offer {
  path: string;
  size: number;
  /** Absent while it is left to the daemon. */
  sha256?: Uint8Array;
  stamp?: Stamp;
}

async function hashOf(file: SourceFile): Promise<Buffer> {
  const digest = createHash("sha256");
  for (let offset = 0; offset < file.size; offset += HASH_BLOCK_BYTES) {
    digest.update(file.read(offset, Math.min(HASH_BLOCK_BYTES, file.size - offset)));
    await setImmediate(); // The event loop goes on between blocks.
  }
  return digest.digest();
}

/** A file that is read too soon after a change cannot be remembered. A large one is worth a wait. */
async function awaitSettling(offer: Offer): Promise<void> {
  const left = (offer.stamp?.settlesAt ?? 0) - Date.now();
  if (left <= 0) return;
  if (offer.size >= SMALLEST_UNHASHED && left <= FINE_TICK_MS) await setTimeout(left);
  else offer.stamp = undefined;
}

/** The files that the daemon has been told of. Each is hashed once at most, here or there. */
class Offers {
  readonly byPath = new Map<string, Offer>();
  private room: number;

  constructor(
    private readonly session: Session,
    private readonly source: Source,
  ) {
    this.room = session.welcome.limits.modelBytes || Infinity;
  }

  /** Being asked again for a file means that the daemon needs its hash. */
  add(path: string): Promise<void> {
    return this.withFile(path, async (file) => {
      const isNew = !this.byPath.has(path);
      const offer: Offer = { path, size: file.size, stamp: stampOf(file) };
      this.byPath.set(path, offer);
      if (isNew) this.room -= file.size;
      offer.sha256 = offer.stamp && this.session.memo.recall(offer.stamp);
      if (offer.sha256) return;
      this.checkSize(offer);
      await awaitSettling(offer);
      const mayLeave = isNew && this.session.welcome.features.includes("unhashed");
      if (!mayLeave || file.size < SMALLEST_UNHASHED) this.learn(offer, file, await hashOf(file));
    });
  }

  upload(path: string): Promise<void> {
    const offer = this.byPath.get(path);
    if (!offer) throw new AnebError("protocol", `the daemon wants ${path}, which was not offered`);
    const { sha256, size, stamp } = offer;
    return this.withFile(path, (file) =>
      inChunks(size, this.session.chunkBytes, async (offset, length) => {
        const upload = { sha256, size, offset, data: file.read(offset, length) };
        const reply = await this.session.connection.send({ upload });
        if (reply.error && stamp) this.session.memo.forget(stamp); // The hash may be why.
        if (sha256 || offset + length < size) wire.expect(reply, "done");
        else this.learn(offer, file, wire.expect(reply, "data"));
      }),
    );
  }

  private learn(offer: Offer, file: SourceFile, sha256: Uint8Array): void {
    offer.sha256 = sha256;
    if (offer.stamp) this.session.memo.keep(file, offer.stamp, sha256);
  }

  /** The daemon would refuse these too, but only after they had been read. */
  private checkSize({ path, size }: Offer): void {
    if (this.room < 0) {
      const cure = "make it smaller, or raise anebd's --max-model-bytes";
      throw new AnebError("limit", `with ${path}, the model is over the daemon's limit; ${cure}`);
    }
    if (path === "model.mil" && size > MOST_TEXT_BYTES) {
      throw new AnebError("limit", `${path} is over 2 GiB; move its constants to a weight file`);
    }
  }

  private async withFile(path: string, task: (file: SourceFile) => Promise<void>): Promise<void> {
    const file = await this.source.open(path);
    await task(file).finally(() => file.close());
  }
}

/** `load` is a Load message without its source. */
export async function loadSource(
  session: Session,
  source: Source,
  load: object,
  follower?: Follower,
): Promise<wire.LoadedModel> {
  const offers = new Offers(session, source);
  follower?.("reading");
  await offers.add(source.main);
  if (source.description) await offers.add(source.description);
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const offered = { name: source.name, files: [...offers.byPath.values()] };
    const reply = await session.connection.send({ load: { ...load, source: offered } }, follower);
    if (reply.error?.message.startsWith(`${source.main}:`)) {
      reply.error.message = source.mainPath + reply.error.message.slice(source.main.length);
    }
    if (!reply.needs) return wire.expect(reply, "model");
    if (reply.needs.offer.length > 0) follower?.("reading");
    for (const path of reply.needs.offer) await offers.add(path);
    if (reply.needs.upload.length > 0) follower?.("uploading");
    for (const path of reply.needs.upload) await session.uploads.pass(() => offers.upload(path));
  }
  throw new AnebError("limit", "the cache keeps losing this model's files; raise its budget");
}
