import { execFileSync } from 'node:child_process';
import { closeSync, mkdirSync, mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { cancelled } from '../../src/platform/failure.ts';
import { Exchange } from '../../src/protocol/link/exchange.ts';
import { onThreads } from '../../src/relay/file-methods.ts';
import { bareRelay } from './bare-relay.ts';

test('a named pipe where a file is expected is refused, and hangs nothing', async ({ onTestFinished }) => {
  const { root, connection } = await bareRelay(onTestFinished);
  const relay = await connection.relay();
  const folder = join(root, 'copy');
  const [pipe, file] = [join(folder, 'pipe'), join(folder, 'below', 'file')];
  mkdirSync(join(folder, 'below'), { recursive: true });
  execFileSync('mkfifo', [pipe]);
  writeFileSync(file, 'Text.');
  const job = (name, input) => {
    const { exchange, result } = relay.open('runJob', { name, folder: root });
    exchange.stream.end(JSON.stringify(input));
    return result;
  };

  await expect(relay.call('getFile', { folder, entry: { path: 'pipe', kind: 'file' } })).rejects.toThrow('named pipe');
  await expect(job('copy', { source: pipe, destination: file })).rejects.toThrow('named pipe');
  await expect(job('copy', { source: file, destination: pipe })).rejects.toThrow('named pipe');
  await expect(job('write', { path: pipe, text: '' })).rejects.toThrow(pipe);
  await expect(relay.call('writeText', { path: pipe, text: '' })).rejects.toThrow(pipe);
  const listed = [];
  await relay.call('listFiles', { folder }, { onNote: (entry) => listed.push(entry) });
  expect(listed).toMatchObject([{ path: 'below/file' }]);
});

test('a relay whose threads for files all hang ends itself, a minute after a call is given up', async ({
  onTestFinished,
}) => {
  const folder = mkdtempSync(join(tmpdir(), 'tc-'));
  const pipe = join(folder, 'pipe');
  execFileSync('mkfifo', [pipe]);
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  const kill = vi.spyOn(process, 'kill').mockReturnValue(true);
  const exchange = new Exchange(() => {});
  const hung = onThreads(Promise.all(Array.from({ length: 4 }, () => open(pipe))), exchange);
  onTestFinished(async () => {
    const otherEnd = openSync(pipe, 'r+');
    for (const file of await hung) await file.close();
    closeSync(otherEnd);
    kill.mockRestore();
    vi.useRealTimers();
    rmSync(folder, { recursive: true });
  });

  exchange.abort(cancelled());
  await vi.advanceTimersByTimeAsync(59_000);
  expect(kill).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1000);
  expect(kill).toHaveBeenCalledWith(process.pid, 'SIGKILL');
});
