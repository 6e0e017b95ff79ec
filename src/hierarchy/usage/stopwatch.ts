import type { Stopwatch } from '../../state/store/usage-records.ts';

export function elapsedMs({ ms, since }: Stopwatch, now = Date.now()): number {
  return ms + (since === undefined ? 0 : Math.max(0, now - since));
}

/** The same object if nothing changes, as it does not while `isRunning` is unknown. */
export function switched(watch: Stopwatch, isRunning: boolean | undefined, now = Date.now()): Stopwatch {
  if (isRunning === undefined || isRunning === (watch.since !== undefined)) return watch;
  return { ms: elapsedMs(watch, now), since: isRunning ? now : undefined };
}
