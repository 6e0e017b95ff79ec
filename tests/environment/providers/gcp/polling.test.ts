import { expect, onTestFinished, test, vi } from 'vitest';
import { Connection } from '../../../../src/environment/connection.ts';
import { Failure } from '../../../../src/platform/failure.ts';

test('a stopped VM is looked at every five minutes, and one that cannot be reached every ten seconds', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const status = vi.fn();
  const looksIn = async (minutes) => {
    status.mockClear();
    await vi.advanceTimersByTimeAsync(minutes * 60_000);
    return status.mock.calls.length;
  };
  const connection = new Connection(
    () => ({ name: 'dev', kind: 'gcp', address: {} }),
    async () => ({ status }),
    vi.fn(),
    vi.fn(),
    async () => false,
  );

  status.mockResolvedValue('stopped');
  await expect(connection.relay()).rejects.toMatchObject({ next: 'Run `tmux-claude vm start dev`.' });
  await looksIn(10);
  expect(await looksIn(60)).toBe(12);

  status.mockRejectedValue(new Failure('unreachable', 'No network.', 'Wait.'));
  await expect(connection.relay()).rejects.toThrow('No network.');
  expect(await looksIn(1)).toBe(6);
  await connection.close();
});
