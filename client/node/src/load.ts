/** The exchange that loads a model: offer hashes, upload what the cache lacks, and ask again. */

import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";

import { AnebError } from "./errors";
import { inChunks } from "./gate";
import type { Session } from "./session";
import type { Source } from "./source";
import * as wire from "./wire";

/** Each round adds files or uploads some. Only a cache that keeps evicting them needs many. */
const MOST_ROUNDS = 16;
const MOST_TEXT_BYTES = 2 ** 31;
const HASH_BLOCK_BYTES = 1 << 20;

interface Offer {
  path: string;
  sha256: Buffer;
  size: number;
}

/** The daemon would refuse these too, but only after they had been read. */
function checkSize(path: string, size: number, room: number): void {
  if (size > room) {
    const cure = "make it smaller, or raise anebd's --max-model-bytes";
    throw new AnebError("limit", `with ${path}, the model is over the daemon's limit; ${cure}`);
  }
  if (path === "model.mil" && size > MOST_TEXT_BYTES) {
    throw new AnebError("limit", `${path} is over 2 GiB; move its constants to a weight file`);
  }
}

async function hash(source: Source, path: string, room: number): Promise<Offer> {
  const file = await source.open(path);
  try {
    checkSize(path, file.size, room);
    const digest = createHash("sha256");
    for (let offset = 0; offset < file.size; offset += HASH_BLOCK_BYTES) {
      digest.update(file.read(offset, Math.min(HASH_BLOCK_BYTES, file.size - offset)));
      await setImmediate(); // The event loop goes on between blocks.
    }
    return { path, sha256: digest.digest(), size: file.size };
  } finally {
    await file.close();
  }
}

async function upload(session: Session, source: Source, { path, sha256, size }: Offer) {
  const file = await source.open(path);
  try {
    await inChunks(size, session.chunkBytes, (offset, length) => {
      const data = file.read(offset, length);
      return session.connection.call({ upload: { sha256, size, offset, data } }, "done");
    });
  } finally {
    await file.close();
  }
}

/** `load` is a Load message without its source. */
export async function loadSource(
  session: Session,
  source: Source,
  load: object,
): Promise<wire.LoadedModel> {
  const offers = new Map<string, Offer>();
  let room = session.welcome.limits.modelBytes || Infinity;
  const add = async (path: string) => {
    const offer = await hash(source, path, room);
    offers.set(path, offer);
    room -= offer.size;
  };
  await add(source.main);
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const offered = { name: source.name, files: [...offers.values()] };
    const reply = await session.connection.send({ load: { ...load, source: offered } });
    if (reply.error?.message.startsWith(`${source.main}:`)) {
      reply.error.message = source.mainPath + reply.error.message.slice(source.main.length);
    }
    if (!reply.needs) return wire.expect(reply, "model");
    for (const path of reply.needs.offer) await add(path);
    for (const path of reply.needs.upload) {
      const offer = offers.get(path);
      if (!offer)
        throw new AnebError("protocol", `the daemon wants ${path}, which was not offered`);
      await session.uploads.pass(() => upload(session, source, offer));
    }
  }
  throw new AnebError("limit", "the cache keeps losing this model's files; raise its budget");
}
