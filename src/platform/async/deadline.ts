import { watchSilence } from './silence.ts';

export interface Deadline {
  timeoutMs: number;
  /** What it fails with when the time is up. */
  late: Error;
  signal?: AbortSignal;
}

/** Fails when the time is up, even if `work` does not heed its signal, which `signal` aborts too. */
export function withDeadline<T>({ timeoutMs, late, signal }: Deadline, work: (signal: AbortSignal) => Promise<T>) {
  return new Promise<T>((resolve, reject) => {
    signal?.throwIfAborted();
    const either = new AbortController();
    const working = work(either.signal);
    const abort = () => either.abort(signal?.reason);
    signal?.addEventListener('abort', abort);
    const timer = setTimeout(() => {
      reject(late);
      either.abort(late);
    }, timeoutMs);
    working.then(resolve, reject).finally(() => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    });
  });
}

/** Stops waiting, with undefined, when the time is up. The work goes on. */
export function waitAtMost<T>(timeoutMs: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(undefined), timeoutMs);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Stops waiting, with the signal's reason, when it aborts. The work goes on unless it heeds the signal itself. */
export function untilAborted<T>(signal: AbortSignal | undefined, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal?.removeEventListener('abort', abort));
  });
}

/** A signal that aborts with `reason` when the time is up. It does not keep the process alive. */
export function abortAfter(ms: number, reason: Error): AbortSignal {
  const controller = new AbortController();
  setTimeout(() => controller.abort(reason), ms).unref();
  return controller.signal;
}

const BEAT_MS = 1000;
const LEAST_BEATS = 4;

/**
 * Like `withDeadline`, but the time starts anew whenever `work` calls `advanced`. Beats are counted, not time, so
 * neither a machine's sleep nor a blocked event loop uses it up.
 */
export async function whileAdvancing<T>(
  { timeoutMs, late, signal }: Deadline,
  work: (signal: AbortSignal, advanced: () => void) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const over = new AbortController();
  const abort = () => over.abort(signal?.reason);
  signal?.addEventListener('abort', abort);
  const watch = watchSilence(timeoutMs, () => over.abort(late), Math.max(LEAST_BEATS, Math.ceil(timeoutMs / BEAT_MS)));
  try {
    return await untilAborted(over.signal, work(over.signal, watch.heard));
  } catch (error) {
    throw over.signal.aborted ? over.signal.reason : error;
  } finally {
    watch.stop();
    signal?.removeEventListener('abort', abort);
  }
}
