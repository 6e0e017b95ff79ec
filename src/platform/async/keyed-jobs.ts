import { reconciler } from './reconciler.ts';
import { pauseAfter } from './retry.ts';

/**
 * Background work that the records call for, one job for each key at a time. When a job is over, `review` looks at the
 * records again and starts what is still to be done. After a failure it backs off first.
 */
export class KeyedJobs {
  readonly #running = new Set<string>();
  readonly #failures = new Map<string, number>();

  constructor(
    private readonly review: () => void,
    private readonly onFailure: (error: unknown, key: string) => void = () => {},
  ) {}

  /** Whether its job runs, or has failed and is backing off. */
  has(key: string): boolean {
    return this.#running.has(key);
  }

  /** Does nothing while the key has a job. */
  start(key: string, job: () => Promise<unknown>): void {
    if (this.has(key)) return;
    this.#running.add(key);
    const failures = (this.#failures.get(key) ?? 0) + 1;
    this.#failures.delete(key);
    const end = () => {
      this.#running.delete(key);
      this.review();
    };
    job().then(end, (error) => {
      this.onFailure(error, key);
      setTimeout(() => {
        // The count goes on only if this review starts the job again.
        this.#failures.set(key, failures);
        end();
        setImmediate(() => this.#failures.delete(key));
      }, pauseAfter(failures));
    });
  }
}

/** Something that the records say is to be done from the moment `at` on. Doing it changes them, so that it is not found again. */
export interface DueJob {
  key: string;
  at: number;
  run(): Promise<unknown>;
}

/** Starts each job that `find` gives when its moment has come. Returns what to call when the records have changed. */
export function runWhenDue(find: () => DueJob[], onFailure: (error: unknown, key?: string) => void): () => void {
  const running = new KeyedJobs(() => review(), onFailure);
  const review = reconciler(async () => {
    const now = Date.now();
    let next = Infinity;
    for (const { key, at, run } of find()) {
      if (at <= now) running.start(key, run);
      else next = Math.min(next, at);
    }
    return next;
  }, onFailure);
  return review;
}
