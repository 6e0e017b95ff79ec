/**
 * Counts the beats since the other side was last heard. Silence is measured in beats, not in time: while this process
 * sleeps with its laptop or is starved, the other side has no chance to be heard, and all of that counts as one beat.
 */
export class Beats {
  readonly #timer: NodeJS.Timeout;
  #count = 0;

  constructor(beatMs: number, onBeat: (count: number) => void) {
    this.#timer = setInterval(() => onBeat(++this.#count), beatMs);
  }

  /** Counts from the start, in the same rhythm. */
  reset(): void {
    this.#count = 0;
  }

  /** Counts from the start, with a whole beat until the first. */
  restart(): void {
    this.reset();
    this.#timer.refresh();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  /** Lets the process end meanwhile. */
  unref(): this {
    this.#timer.unref();
    return this;
  }
}
