import { cancelled, Failure } from '../failure.ts';

export interface WaitOptions {
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** Lets one side announce that something changed, and others wait for the change that they need. */
export class Changes {
  /** How many have been announced. */
  count = 0;
  readonly #listeners = new Set<() => void>();

  announce(): void {
    this.count++;
    for (const listener of [...this.#listeners]) listener();
  }

  listen(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Resolves with the first truthy result of `check`, or with undefined at the deadline. */
  until<T>(check: () => T | undefined | false, { timeoutMs, signal }: WaitOptions = {}): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      const end = (settle: () => void) => {
        stopListening();
        clearTimeout(timer);
        signal?.removeEventListener('abort', look);
        settle();
      };
      const look = () => {
        try {
          if (signal?.aborted) throw reasonOf(signal);
          const found = check();
          if (found) end(() => resolve(found));
        } catch (error) {
          end(() => reject(error));
        }
      };
      const stopListening = this.listen(look);
      const timer = timeoutMs === undefined ? undefined : setTimeout(() => end(() => resolve(undefined)), timeoutMs);
      signal?.addEventListener('abort', look);
      look();
    });
  }
}

export function reasonOf(signal: AbortSignal): Failure {
  return signal.reason instanceof Failure ? signal.reason : cancelled();
}

/** Leaves out an abort whose cause is a lost link, since the caller then repeats its call. */
export function cancellationOnly(signal: AbortSignal): AbortSignal {
  const controller = new AbortController();
  signal.addEventListener('abort', () => reasonOf(signal).code === 'cancelled' && controller.abort(signal.reason));
  return controller.signal;
}
