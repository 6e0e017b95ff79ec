import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { activityOf, observe, stateOf } from '../../src/claude/activity.ts';
import { agentState } from '../../src/protocol/relay.ts';

const status = (value, at) => ({ type: 'status', status: value, at });
const stop = { type: 'stop', lastMessage: 'Done.', background: false };
const run = (...signals) => signals.reduce(observe, observe({ news: 0 }, status('idle', 0)));

const anySignal = fc.oneof(
  fc.record({
    type: fc.constant('status'),
    status: fc.constantFrom('idle', 'busy', 'waiting', 'shell', 'new'),
    at: fc.nat(20),
  }),
  fc.record({ type: fc.constant('prompt'), at: fc.nat(20) }),
  fc.record({
    type: fc.constant('stop'),
    lastMessage: fc.constantFrom(undefined, 'x'.repeat(20_000)),
    background: fc.boolean(),
  }),
  fc.record({ type: fc.constant('failure'), limited: fc.boolean(), reason: fc.constant('x'.repeat(5000)) }),
  fc.record({ type: fc.constant('exit'), reason: fc.constant('Gone.'), expected: fc.boolean() }),
  fc.constantFrom({ type: 'launch' }, { type: 'questionAhead' }, { type: 'dialog', description: 'It asks.', at: 10 }),
);

describe('activity', () => {
  test('whatever the signals: the hub accepts the state, death lasts until a launch, and no ending goes untold', () => {
    const property = fc.property(fc.array(anySignal, { maxLength: 40 }), (signals) => {
      let before = { news: 0 };
      for (const signal of signals) {
        const after = observe(before, signal);
        const [was, is] = [activityOf(before), activityOf(after)];
        expect(agentState.safeParse(stateOf(after)).success).toBe(true);
        if (was === 'dead') expect(is).toBe(signal.type === 'launch' ? 'starting' : 'dead');
        if (was === is) expect(after.news).toBe(before.news);
        if (was === 'busy' && !['busy', 'starting'].includes(is) && !signal.expected)
          expect(after.news).toBe(before.news + 1);
        before = after;
      }
    });
    fc.assert(property, { seed: 4, numRuns: 300 });
  });

  test('is busy from the accepted prompt until both the hook and the status say otherwise', () => {
    const prompt = { type: 'prompt', at: 1 };
    expect(activityOf(run(prompt))).toBe('busy');
    expect(activityOf(run(prompt, status('busy', 2), stop))).toBe('busy');
    expect(stateOf(run(prompt, status('busy', 2), stop, status('idle', 3)))).toMatchObject({
      activity: 'idle',
      news: 1,
      lastMessage: 'Done.',
    });
  });

  test('keeps the description of a dialog whose hook overtook the end of the one before', () => {
    const dialog = (description, at) => ({ type: 'dialog', description, at });
    const first = [dialog('First.', 1), status('waiting', 2)];
    expect(stateOf(run(...first, dialog('Second.', 4), status('busy', 3), status('waiting', 5))).reason).toBe(
      'Second.',
    );
    expect(stateOf(run(...first, status('busy', 3), status('waiting', 5))).reason).not.toBe('First.');
  });

  test('ends a turn that was too quick for the status, and one that Esc ended with no hook', () => {
    expect(stateOf(run({ type: 'prompt', at: 1 }, stop))).toMatchObject({ activity: 'idle', news: 1 });
    expect(stateOf(run({ type: 'prompt', at: 1 }, status('busy', 2), status('idle', 3)))).toMatchObject({
      activity: 'idle',
      news: 1,
    });
  });
});
