import { setMaxListeners } from 'node:events';
import { untilAborted } from '../../platform/async/deadline.ts';
import { KeyedMutex } from '../../platform/async/keyed-mutex.ts';
import type { Failure } from '../../platform/failure.ts';

/**
 * Whatever starts one instance or types into it takes its turn here. Stopping it does not. Unlike with `Turns`, a job
 * that was cut off keeps its turn until it returns, so two never type at once.
 */
export class PreemptibleMutex {
  readonly #mutex = new KeyedMutex();
  #controller = newController();

  /** `job` must do nothing more to the instance once its signal is aborted. Its caller hears of that at once. */
  take<T>(job: (preempted: AbortSignal) => Promise<T>): Promise<T> {
    const { signal } = this.#controller;
    const start = () => {
      signal.throwIfAborted();
      return job(signal);
    };
    return untilAborted(signal, this.#mutex.run('', start));
  }

  /** Fails all that is under way or waiting, and runs `job` now. Later turns follow it. */
  preempt(reason: Failure, job: () => Promise<void>): Promise<void> {
    this.#controller.abort(reason);
    this.#controller = newController();
    const done = job();
    const over = done.catch(() => {});
    void this.#mutex.run('', () => over);
    return done;
  }
}

function newController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}
