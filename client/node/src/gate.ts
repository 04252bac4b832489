/** Lets a set number of tasks run at once. The others start in the order that they came. */
export class Gate {
  private first?: Waiter;
  private last?: Waiter;

  constructor(private room: number) {}

  async pass<Result>(task: () => Promise<Result>): Promise<Result> {
    if (this.room > 0) this.room--;
    else await new Promise<void>((wake) => this.enqueue({ wake }));
    try {
      return await task();
    } finally {
      this.handOn();
    }
  }

  private enqueue(waiter: Waiter): void {
    if (this.first && this.last) this.last.next = waiter;
    else this.first = waiter;
    this.last = waiter;
  }

  private handOn(): void {
    const waiter = this.first;
    this.first = waiter?.next;
    if (waiter) waiter.wake();
    else this.room++;
  }
}

interface Waiter {
  wake: () => void;
  next?: Waiter;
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
