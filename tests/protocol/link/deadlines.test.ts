import { PassThrough } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { beforeEach, expect, test, vi } from 'vitest';
import { Connection } from '../../../src/environment/connection.ts';
import { Failure } from '../../../src/platform/failure.ts';
import { Link } from '../../../src/protocol/link/link.ts';
import { Relay } from '../../../src/protocol/relay-client.ts';

const never = () => new Promise(() => {});

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'setTimeout', 'clearTimeout'] });
  return () => void vi.useRealTimers();
});

async function pass(seconds) {
  for (let second = 0; second < seconds; second++) {
    await setImmediate();
    vi.advanceTimersByTime(1000);
  }
  await setImmediate();
}

/** What has become of a call so far. */
function outcomeOf(call) {
  const outcome = { failure: undefined };
  call.catch(({ code, message }) => {
    outcome.failure = `${code}: ${message}`;
  });
  return outcome;
}

function relayThat(serve) {
  const [up, down] = [new PassThrough(), new PassThrough()];
  const lost = (cause) => new Failure('unreachable', cause, '');
  new Link({ input: down, output: up, side: 'listener', serve, lost });
  return new Relay(new Link({ input: up, output: down, side: 'dialer', lost }), 'box');
}

test('a call that a live relay sits on fails by name, after its own wait, and is cancelled there', async () => {
  const signals = [];
  const relay = relayThat((_method, _params, { signal }) => signals.push(signal) && never());
  const [screen, transcript, run] = [
    relay.call('screen', {}),
    relay.call('transcript', { waitMs: 100_000 }),
    relay.call('run', {}),
  ].map(outcomeOf);
  await pass(30);
  expect([screen.failure, transcript.failure]).toEqual([
    'timeout: The relay of box did not answer "screen" for 30 s.',
    undefined,
  ]);
  await pass(101);
  expect([transcript.failure, run.failure]).toEqual([expect.stringContaining('for 130 s'), undefined]);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true, false]);
});

test('a transfer or a job is timed by its progress', async () => {
  let isMoving = true;
  const relay = relayThat((method, _params, exchange) => {
    if (method === 'runJob') return exchange.showingProgress(never(), () => isMoving);
    setInterval(() => isMoving && exchange.stream.write('A piece.'), 50_000);
    return never();
  });
  const outcomes = [relay.call('getFile', {}), relay.call('runJob', {})].map(outcomeOf);
  await pass(600);
  expect(outcomes.map(({ failure }) => failure)).toEqual([undefined, undefined]);
  isMoving = false;
  await pass(61);
  for (const { failure } of outcomes) expect(failure).toMatch(/^timeout: /);
});

test.each(['status', 'open', 'greeting'])(
  'a connection that hangs at its %s fails, and closes at once',
  async (step) => {
    const streams = () => ({ stdin: new PassThrough(), stdout: new PassThrough(), exited: never(), disconnect() {} });
    const provider = { status: async () => 'running', open: async () => streams(), [step]: never };
    const record = { name: 'box', kind: 'local', address: {}, relayFolder: '/nowhere' };
    const connection = new Connection(
      () => record,
      async () => provider,
      never,
      () => {},
      never,
    );
    const first = outcomeOf(connection.relay());
    await pass(151);
    expect(first.failure).toMatch(/^unreachable: .*box.* did not answer/);

    const second = outcomeOf(connection.relay());
    await pass(1);
    await connection.close();
    expect(second.failure).toContain('was closed');
  },
);
