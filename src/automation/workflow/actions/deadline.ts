import { Failure } from '../../../platform/failure.ts';

/** Runs `work` with a signal that also ends it, as a time-out, after `seconds`. */
export async function withDeadline<T>(seconds: number, outer: AbortSignal, work: (signal: AbortSignal) => Promise<T>) {
  outer.throwIfAborted();
  const either = new AbortController();
  const late = new Failure('timeout', `It ran for over ${seconds} s.`, 'Raise its "timeout".');
  const abort = () => either.abort(outer.reason);
  const timer = setTimeout(() => either.abort(late), seconds * 1000);
  outer.addEventListener('abort', abort);
  try {
    return await work(either.signal);
  } finally {
    clearTimeout(timer);
    outer.removeEventListener('abort', abort);
  }
}
