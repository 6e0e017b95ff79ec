/** Knows which keys some work is under way for. Any number of jobs may hold the same key. */
export class BusyKeys {
  readonly #counts = new Map<string, number>();

  has(key: string): boolean {
    return this.#counts.has(key);
  }

  async during<T>(keys: string[], work: () => Promise<T>): Promise<T> {
    for (const key of keys) this.#count(key, 1);
    try {
      return await work();
    } finally {
      for (const key of keys) this.#count(key, -1);
    }
  }

  #count(key: string, step: number): void {
    const count = (this.#counts.get(key) ?? 0) + step;
    if (count > 0) this.#counts.set(key, count);
    else this.#counts.delete(key);
  }
}
