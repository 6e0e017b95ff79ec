import { Failure, type FailureData, toFailure } from '../../../platform/failure.ts';
import { LimitReached } from '../limits.ts';

// The ways in which a step can end without a result.

/** Leaves the stage for another, or, without one, ends the run as completed. */
export class Jump extends Error {
  constructor(readonly stageId?: string) {
    super('A jump');
  }
}

/** This hub cannot go on with the run. What is stored stays as it is, for the next attempt. */
export class Halt extends Error {}

/** A step was cut off, and whether it had its effect is not known. */
export class Interrupted extends Failure {}

/** `result` is what the action had to show all the same, for `on_failure: continue`. */
export class StepFailure extends Failure {
  constructor(
    { code, message, next }: FailureData,
    readonly result?: unknown,
  ) {
    super(code, message, next);
  }
}

/** Whether the workflow's own handlers may deal with it. */
export function isCatchable(error: unknown): boolean {
  const isFatal = [Jump, Halt, Interrupted, LimitReached].some((kind) => error instanceof kind);
  return !isFatal && toFailure(error).code !== 'cancelled';
}

/** Of the ways in which parallel steps have ended, the one that decides. */
export function mostSevere(errors: unknown[]): unknown {
  const rank = (error: unknown) => (error instanceof Halt ? 3 : error instanceof Jump ? 0 : isCatchable(error) ? 1 : 2);
  return errors.toSorted((a, b) => rank(b) - rank(a))[0];
}
