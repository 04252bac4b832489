/** Every failure. The message names the cause and the cure. */
export class AnebError extends Error {
  override readonly name = "AnebError";

  /**
   * @param code A name from `Code` in aneb.proto, such as "invalid_model". A later daemon may send
   *   one that this release does not know, which becomes "unknown".
   */
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** @internal */
export function messageOf(cause: unknown): string {
  return cause instanceof Error ? cause.message : String(cause);
}
