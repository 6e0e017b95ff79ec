import { Beats } from './beats.ts';

const BEATS = 5;

export interface SilenceWatch {
  /** Starts the count again. */
  heard(): void;
  stop(): void;
}

/** Calls `onSilent` once, when nothing has been heard for `silentMs`, which is counted in so many `Beats`. */
export function watchSilence(silentMs: number, onSilent: () => void, beatCount = BEATS): SilenceWatch {
  const beats = new Beats(silentMs / beatCount, (count) => {
    if (count < beatCount) return;
    beats.stop();
    onSilent();
  });
  return { heard: () => beats.restart(), stop: () => beats.stop() };
}

/** Stops waiting, with undefined, after `silentMs` as `watchSilence` counts them. The work goes on. */
export function unlessSilent<T>(silentMs: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const watch = watchSilence(silentMs, () => resolve(undefined));
    work.then(resolve, reject).finally(watch.stop);
  });
}
