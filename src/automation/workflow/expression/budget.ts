import { LIMITS, LimitReached } from '../limits.ts';
import { sizeOf } from './values.ts';

/** Text is handled far more quickly than the same weight of items. */
const CHARACTERS_PER_WORK = 16;

/** What the expressions of one step may still use. They run in the hub, which must stay free for others. */
export class Budget {
  regexMs: number = LIMITS.regexMs;
  #work: number = LIMITS.expressionWork;

  spend(work: number): void {
    this.#work -= work;
    if (this.#work < 0) throw new LimitReached('The expressions of one step take too long.', 'Use `run_script`.');
  }
}

/** For a value of which all is about to be read. */
export function charged<T>(value: T, { budget }: { budget: Budget }): T {
  budget.spend(sizeOf(value) / (typeof value === 'string' ? CHARACTERS_PER_WORK : 2));
  return value;
}
