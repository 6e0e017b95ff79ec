import { setMaxListeners } from 'node:events';
import { cancelled, Failure } from '../failure.ts';

/** Work that is ended as one, and that can say what it was doing. */
export class Scope {
  readonly #controller = new AbortController();
  readonly #underWay = new Set<{ what: string }>();

  constructor() {
    setMaxListeners(0, this.signal);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** A time-out is told what was still under way. */
  end(reason: unknown): void {
    const isLate = reason instanceof Error && reason.name === 'TimeoutError';
    const late = () => new Failure('timeout', 'The time was up.', 'Try again.');
    const failure = reason instanceof Failure ? reason : isLate ? late() : cancelled();
    const doing = [...new Set([...this.#underWay].map(({ what }) => what))].join(', ');
    const told = new Failure('timeout', `${failure.message} Not finished: ${doing}.`, failure.next, { cause: reason });
    this.#controller.abort(failure.code === 'timeout' && doing ? told : failure);
  }

  /** Ends with `signal`, until the function that it returns is called. */
  follow(signal: AbortSignal | undefined): () => void {
    const end = () => this.end(signal?.reason);
    if (signal?.aborted) end();
    signal?.addEventListener('abort', end);
    return () => signal?.removeEventListener('abort', end);
  }

  /** Notes that `what` is under way until `work` settles. */
  track<T>(what: string, work: Promise<T>): Promise<T> {
    const entry = { what };
    this.#underWay.add(entry);
    return work.finally(() => this.#underWay.delete(entry));
  }
}
