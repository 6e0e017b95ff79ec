import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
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
