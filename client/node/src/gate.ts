interface Waiter {
  start: () => void;
  next?: Waiter;
}

/** Lets a set number of tasks run at once. The others start in the order that they came. */
export class Gate {
  private first?: Waiter;
  private last?: Waiter;

  constructor(private room: number) {}

  pass<Result>(task: () => Promise<Result>): Promise<Result> {
    const run = async () => task(); // Turns a throw into a rejection.
    return new Promise((resolve) => {
      const waiter = { start: () => resolve(run().finally(() => this.leave())) };
      if (this.first && this.last) this.last.next = waiter;
      else this.first = waiter;
      this.last = waiter;
      this.admit();
    });
  }

  private admit(): void {
    const waiter = this.first;
    if (!waiter || this.room === 0) return;
    this.room--;
    this.first = waiter.next;
    waiter.start();
  }

  private leave(): void {
    this.room++;
    this.admit();
  }
}

const CHUNKS_IN_FLIGHT = 4;

/** Calls `send` for each chunk in order, a few ahead of their replies. Zero bytes are one chunk. */
export async function inChunks(
  bytes: number,
  chunkBytes: number,
  send: (offset: number, length: number) => Promise<unknown>,
): Promise<void> {
  const inFlight: Promise<unknown>[] = [];
  try {
    for (let offset = 0; offset === 0 || offset < bytes; offset += chunkBytes) {
      if (inFlight.length === CHUNKS_IN_FLIGHT) await inFlight.shift();
      const sent = send(offset, Math.min(chunkBytes, bytes - offset));
      sent.catch(() => undefined); // It may fail before its turn to be awaited.
      inFlight.push(sent);
    }
    while (inFlight.length > 0) await inFlight.shift();
  } finally {
    await Promise.allSettled(inFlight);
  }
}
