import { abortAfter } from '../../platform/async/deadline.ts';
import { Failure } from '../../platform/failure.ts';

/** What a removal by force grants to work that is ahead of it, before it ends that. */
export const PATIENCE_MS = 4000;
const SAVING_MS = 25_000;
const TIDYING_MS = 5000;
/** For one that has waited behind another removal by force. */
const LEAST_SAVING_MS = 6000;

/** The time that a removal by force has, so that it ends within 45 s whatever is stuck. */
export class ForceClock {
  #began = Date.now();
  #signals: { saving: AbortSignal; tidying: AbortSignal } | undefined;

  get saving(): AbortSignal {
    return this.#armed.saving;
  }

  get tidying(): AbortSignal {
    return this.#armed.tidying;
  }

  turnHasCome(): void {
    this.#began = Math.max(this.#began, Date.now() + LEAST_SAVING_MS - SAVING_MS);
  }

  /** A VM takes longer than all of that to boot, and is not stuck. The time starts anew after it. */
  leavingOut<T>(work: Promise<T>): Promise<T> {
    return work.finally(() => {
      this.#began = Date.now();
      this.#signals = undefined;
    });
  }

  get #armed() {
    const after = (ms: number, cause: string) => {
      const late = new Failure('timeout', `${cause} after ${ms / 1000} s.`, 'Try again.');
      return abortAfter(this.#began + ms - Date.now(), late);
    };
    this.#signals ??= {
      saving: after(SAVING_MS, 'Saving was given up'),
      tidying: after(SAVING_MS + TIDYING_MS, 'The environment had not answered'),
    };
    return this.#signals;
  }
}
