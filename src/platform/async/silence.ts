const BEATS = 5;

export interface SilenceWatch {
  /** Starts the count again. */
  heard(): void;
  stop(): void;
}

/**
 * Calls `onSilent` once, when nothing has been heard for `silentMs`. It counts beats, not time: while this process
 * sleeps with its laptop or is starved, the other side had no chance to be heard, and that counts as one beat.
 */
export function watchSilence(silentMs: number, onSilent: () => void): SilenceWatch {
  let beats = 0;
  const timer = setInterval(() => {
    if (++beats < BEATS) return;
    clearInterval(timer);
    onSilent();
  }, silentMs / BEATS);
  return {
    heard() {
      beats = 0;
      timer.refresh();
    },
    stop: () => clearInterval(timer),
  };
}

/** Stops waiting, with undefined, after `silentMs` as `watchSilence` counts them. The work goes on. */
export function unlessSilent<T>(silentMs: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const watch = watchSilence(silentMs, () => resolve(undefined));
    work.then(resolve, reject).finally(watch.stop);
  });
}
