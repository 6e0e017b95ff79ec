import { Failure } from '../failure.ts';

const RECENT_CALLS = 500;

interface Tally {
  calls: number;
  failures: number;
  totalMs: number;
  recent: number[];
}

/** Counts and times calls by name. The quantiles are those of each name's latest calls. */
export class CallTimes {
  readonly #tallies = new Map<string, Tally>();

  async time<T>(name: string, call: () => Promise<T>): Promise<T> {
    const start = performance.now();
    let hasFailed = false;
    try {
      return await call();
    } catch (error) {
      hasFailed = !(error instanceof Failure && error.code === 'cancelled');
      throw error;
    } finally {
      const ms = performance.now() - start;
      const tally = this.#tallies.get(name) ?? { calls: 0, failures: 0, totalMs: 0, recent: [] };
      this.#tallies.set(name, tally);
      tally.recent[tally.calls++ % RECENT_CALLS] = ms;
      tally.totalMs += ms;
      if (hasFailed) tally.failures++;
    }
  }

  summary() {
    const round = (ms: number) => Math.round(ms * 100) / 100;
    return [...this.#tallies].map(([name, { calls, failures, totalMs, recent }]) => {
      const sorted = recent.toSorted((one, other) => one - other);
      const at = (share: number) => round(sorted[Math.ceil(sorted.length * share) - 1] ?? 0);
      return { name, calls, failures, totalMs: round(totalMs), medianMs: at(0.5), p99Ms: at(0.99) };
    });
  }
}
