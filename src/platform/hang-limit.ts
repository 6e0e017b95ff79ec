export const DEFAULT_HANG_SECONDS = 45;

export const RAISE_HANG_LIMIT = 'If it is only slow, raise `hangSeconds` in your config.yaml.';

let current = () => DEFAULT_HANG_SECONDS;

/** For how long something outside this process may make no progress. */
export function hangSeconds(): number {
  return current();
}

/** For the whole process. `source` is asked each time, so a change holds at once. */
export function takeHangLimitFrom(source: () => number): void {
  current = source;
}
