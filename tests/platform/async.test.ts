import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { waitAtMost, withDeadline } from '../../src/platform/async/deadline.ts';
import { KeyedJobs } from '../../src/platform/async/keyed-jobs.ts';
import { retry } from '../../src/platform/async/retry.ts';

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

const never = () => new Promise(() => {});

/** Work that fails so many times, and notes when it was tried. */
function failing(times) {
  const tried = [];
  const attempt = async () => (tried.push(Date.now()) <= times ? Promise.reject(new Error('Not yet.')) : 'done');
  return { tried, attempt };
}

describe('retry', () => {
  test('doubles its pause up to the longest, until the work succeeds', async () => {
    const { tried, attempt } = failing(4);
    const result = retry(attempt, { backOff: { firstMs: 10, longestMs: 35 } });
    await vi.runAllTimersAsync();
    expect([await result, tried]).toEqual(['done', [0, 10, 30, 65, 100]]);
  });

  test('gives up when its signal is aborted, or `onFailure` throws', async () => {
    const stop = new AbortController();
    const stopped = expect(retry(failing(9).attempt, { signal: stop.signal })).rejects.toThrow('cancelled');
    await vi.advanceTimersByTimeAsync(500);
    stop.abort();
    await stopped;
    await expect(retry(failing(9).attempt, { onFailure: (error) => Promise.reject(error) })).rejects.toThrow('Not yet');
  });
});

test('a keyed job runs once at a time, backs off while it fails, and starts afresh after a success', async () => {
  let work = failing(5);
  let isWanted = true;
  const finish = () => {
    isWanted = false;
  };
  const review = () => isWanted && jobs.start('key', () => work.attempt().then(finish));
  const jobs = new KeyedJobs(review);
  review();
  review();
  await vi.advanceTimersByTimeAsync(60_000);
  expect(work.tried).toEqual([0, 1000, 3000, 7000, 15_000, 25_000]);

  [work, isWanted] = [failing(1), true];
  review();
  await vi.advanceTimersByTimeAsync(60_000);
  expect([work.tried, jobs.has('key')]).toEqual([[60_000, 61_000], false]);
});

test('a deadline fails work that ignores its signal, and `waitAtMost` only stops waiting', async () => {
  const late = new Error('Late.');
  let given;
  const work = (signal) => {
    given = signal;
    return never();
  };
  const failed = expect(withDeadline({ timeoutMs: 50, late }, work)).rejects.toBe(late);
  const waited = [waitAtMost(50, never()), waitAtMost(50, Promise.resolve('soon'))];
  await vi.advanceTimersByTimeAsync(50);
  await failed;
  expect([given.reason, await Promise.all(waited), vi.getTimerCount()]).toEqual([late, [undefined, 'soon'], 0]);
});
