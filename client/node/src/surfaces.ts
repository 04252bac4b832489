/** A surface for each of a model's ports, and a plan over them: for large tensors and for state. */

import { inChunks } from "./gate";
import type { Session } from "./session";
import { byteLength, type Port } from "./tensor";

export class Surfaces {
  plan = 0;
  private readonly handles = new Map<string, number>();

  private constructor(private readonly session: Session) {}

  /** Takes over the surfaces of `states` from `earlier`, which was made for other shapes. */
  static async create(
    session: Session,
    model: number,
    ports: Port[],
    earlier?: Surfaces,
    states: readonly Port[] = [],
  ): Promise<Surfaces> {
    const made = new Surfaces(session);
    const kept = [...(earlier?.handles ?? [])].filter(([name]) =>
      states.some((port) => port.name === name),
    );
    try {
      for (const port of ports.filter((each) => !earlier || !states.includes(each))) {
        const createSurface = { bytes: Math.max(byteLength(port), 1) };
        const { handle } = await session.connection.call({ createSurface }, "surface");
        made.handles.set(port.name, handle);
      }
      const bindings = [...made.handles, ...kept].map(([port, surface]) => ({ port, surface }));
      const createPlan = { steps: [{ model, bindings }] };
      made.plan = (await session.connection.call({ createPlan }, "plan")).handle;
      for (const [name, handle] of kept) {
        earlier?.handles.delete(name);
        made.handles.set(name, handle);
      }
      return made;
    } catch (cause) {
      await made.free();
      throw cause;
    }
  }

  write(name: string, bytes: Uint8Array): Promise<void> {
    const surface = this.handles.get(name);
    return inChunks(bytes.length, this.session.chunkBytes, (offset, length) => {
      const data = bytes.subarray(offset, offset + length);
      return this.session.connection.call({ surfaceWrite: { surface, offset, data } }, "done");
    });
  }

  async read(port: Port): Promise<ArrayBuffer> {
    const surface = this.handles.get(port.name);
    const bytes = new Uint8Array(byteLength(port));
    await inChunks(bytes.length, this.session.chunkBytes, async (offset, length) => {
      const surfaceRead = { surface, offset, length };
      bytes.set(await this.session.connection.call({ surfaceRead }, "data"), offset);
    });
    return bytes.buffer;
  }

  async free(): Promise<void> {
    const handles = [this.plan, ...this.handles.values()].filter((handle) => handle !== 0);
    await Promise.all(handles.map((handle) => this.session.free(handle)));
  }
}
