import { PassThrough } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { closeWhenSilent } from '../../src/environment/heartbeat.ts';
import { Failure } from '../../src/platform/failure.ts';
import { Link } from '../../src/protocol/link/link.ts';
import { Relay } from '../../src/protocol/relay-client.ts';

test('a link with nothing to say stays open, and one that carries nothing is closed', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const [up, down] = [new PassThrough(), new PassThrough()];
  const lost = (cause) => new Failure('unreachable', cause, '');
  const link = new Link({ input: up, output: down, side: 'dialer', lost });
  new Link({ input: down, output: up, side: 'listener', serve: async () => {}, lost });
  closeWhenSilent(new Relay(link, 'box'), up);

  await vi.advanceTimersByTimeAsync(120_000);
  expect(link.isOpen).toBe(true);
  down.pause();
  await vi.advanceTimersByTimeAsync(25_000);
  expect((await link.closed).message).toContain('silent');
});
