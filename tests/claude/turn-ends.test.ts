import { describe, expect, test } from 'vitest';
import { observe, stateOf } from '../../src/claude/activity.ts';
import { apiFailure, retryPlan } from '../../src/claude/api-failure.ts';

const status = (value, at) => ({ type: 'status', status: value, at });
const after = (...signals) => stateOf(signals.reduce(observe, observe({ news: 0 }, status('idle', 1))));
const inTurn = [{ type: 'prompt', at: 2 }, status('busy', 3)];
const limit = apiFailure('rate_limit', 'Limit', 5);
const limitLine = { type: 'reply', at: 4, text: 'Limit', failure: { ...limit, at: 4, resetsAt: 60_000 } };

describe('the end of a turn', () => {
  const reply = { type: 'reply', at: 4, text: 'Done.' };
  const stop = { type: 'stop', at: 5, lastMessage: 'Done.', background: false };

  test.each([
    ['the hook comes first', [...inTurn, stop, status('idle', 6), reply]],
    ['the transcript comes first', [...inTurn, reply, stop, status('idle', 6)]],
    ['the whole turn passed with no relay', [{ type: 'step', at: 2 }, reply, status('idle', 6)]],
  ])('is news once when %s', (_case, signals) => {
    expect(after(...signals)).toMatchObject({ activity: 'idle', news: 1, lastMessage: 'Done.' });
  });

  test.each([
    ['the hook comes first', [{ type: 'failure', ...limit }, status('idle', 6), limitLine]],
    ['the transcript comes first', [limitLine, { type: 'failure', ...limit }, status('idle', 6)]],
    ['the hook is lost', [limitLine, status('idle', 6)]],
  ])('at a limit is news once, with the reset time, when %s', (_case, signals) => {
    expect(after(...inTurn, ...signals)).toMatchObject({
      activity: 'limited',
      news: 1,
      resetsAt: 60_000,
      mendsItself: true,
    });
  });

  test('counts as cut off only if the process died with work undone', () => {
    const cuts = (...signals) =>
      after(...signals, { type: 'exit', reason: '', expected: false }, { type: 'launch' }).cuts;
    const ended = [...inTurn, stop, status('idle', 6)];
    expect([cuts(), cuts(...ended), cuts(...inTurn, { type: 'interruption' }, status('idle', 6))]).toEqual([0, 0, 0]);
    expect([cuts(...inTurn), cuts({ type: 'step', at: 2 }), cuts(...ended, status('shell', 7))]).toEqual([1, 1, 1]);
  });
});

test('tries after an API error come ever later and then end, and an error that will not pass gets none', () => {
  const overloaded = apiFailure('server_error', '529', 0);
  expect([1, 2, 5, 6].map((count) => retryPlan(overloaded, count).goOnAt)).toEqual([
    5000,
    60_000,
    1_800_000,
    undefined,
  ]);
  expect(retryPlan(apiFailure('billing_error', 'Too low', 0), 1)).toEqual({});
  // A reset that has passed already must not set off a loop.
  expect(retryPlan({ ...limit, resetsAt: 1 }, 1).goOnAt).toBe(60_005);
});
