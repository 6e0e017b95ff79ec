export const WINDOW_MS = 15 * 60_000;
export const EVENTS_PER_WINDOW = 20;

/** Which refusals of one environment become events: a client that retries, or scans, must not push out the rest. */
export class RefusalQuota {
  readonly #told = new Set<string>();
  #since = Number.NEGATIVE_INFINITY;

  /** `last` is the one event that says that the rest of the window goes untold. */
  take(destination: string, now: number): 'tell' | 'last' | 'drop' {
    if (now - this.#since >= WINDOW_MS) {
      this.#since = now;
      this.#told.clear();
    }
    if (this.#told.has(destination) || this.#told.size > EVENTS_PER_WINDOW) return 'drop';
    return this.#told.add(destination).size > EVENTS_PER_WINDOW ? 'last' : 'tell';
  }
}
