import type { Deadline } from '../../platform/async/deadline.ts';
import { Failure } from '../../platform/failure.ts';

export const LIMITS = {
  fileBytes: 256 * 1024,
  nesting: 64,
  /** Of a file, once its aliases are expanded. */
  nodes: 50_000,
  expandedCharacters: 4 * 1024 * 1024,
  expressionCharacters: 4000,
  /** In the units of `sizeOf`. */
  expressionWork: 20_000_000,
  regexMs: 2000,
  valueCharacters: 8 * 1024 * 1024,
  /** All variables of a run together. */
  stateCharacters: 64 * 1024 * 1024,
  loopItems: 100_000,
  concurrency: 100,
  timeoutSeconds: 7 * 86_400,
  savedFiles: 1000,
  savedFileBytes: 256 * 1024 * 1024,
} as const;

/** Ends the run: no `on_failure` or `try_catch` can go on past a limit. */
export class LimitReached extends Failure {
  constructor(message: string, next: string) {
    super('limit_reached', message, next);
  }
}

/** For a step's own "timeout". */
export function stepDeadline(seconds: number, signal: AbortSignal): Deadline {
  const late = new Failure('timeout', `It ran for over ${seconds} s.`, 'Raise its "timeout".');
  return { timeoutMs: seconds * 1000, late, signal };
}
