/** Runs the jobs of one key one after another, and those of different keys side by side. */
export class KeyedMutex {
  readonly #tails = new Map<string, Promise<unknown>>();
  readonly #waiting = new Map<string, Promise<unknown>>();

  isBusy(key: string): boolean {
    return this.#tails.has(key);
  }

  /** Like `run`, but a job of the same `name` that is still waiting for its turn serves this call too. */
  runShared<T>(key: string, name: string, job: () => Promise<T>): Promise<T> {
    const start = () => {
      this.#waiting.delete(name);
      return job();
    };
    if (!this.#waiting.has(name)) this.#waiting.set(name, this.run(key, start));
    return this.#waiting.get(name) as Promise<T>;
  }

  run<T>(key: string, job: () => Promise<T>): Promise<T> {
    const result = (this.#tails.get(key) ?? Promise.resolve()).then(job);
    const tail = result
      .catch(() => {})
      .then(() => {
        if (this.#tails.get(key) === tail) this.#tails.delete(key);
      });
    this.#tails.set(key, tail);
    return result;
  }
}
