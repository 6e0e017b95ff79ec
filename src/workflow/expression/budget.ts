import { LIMITS, LimitReached } from '../limits.ts';

/** What the expressions of one step may still use. They run in the hub, which must stay free for others. */
export class Budget {
  regexMs: number = LIMITS.regexMs;
  #work: number = LIMITS.expressionWork;

  spend(work: number): void {
    this.#work -= work;
    if (this.#work < 0) throw new LimitReached('The expressions of one step take too long.', 'Use `run_script`.');
  }
}
