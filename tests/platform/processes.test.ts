import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { describe, expect, onTestFinished, test } from 'vitest';
import { allFromPs, oneFromPs } from '../../src/platform/processes/from-ps.ts';
import { identify, listProcesses } from '../../src/platform/processes/list.ts';
import { eventually } from '../world/world.ts';

async function sleeper() {
  const child = spawn('sleep', ['600'], { detached: true, env: { PATH: process.env.PATH, MARK: 'one' } });
  onTestFinished(() => void child.kill('SIGKILL'));
  await once(child, 'spawn');
  return child;
}

describe.each([
  ["this system's listing", listProcesses, identify],
  ['ps, which a system without /proc uses,', allFromPs, oneFromPs],
])('%s', (_source, list, one) => {
  test('follows a process from its start, through a stop, to its end', async () => {
    const child = await sleeper();
    const find = async (detail) => (await list(detail)).find(({ pid }) => pid === child.pid);
    const found = await find('command');
    expect(found).toMatchObject({ parent: process.pid, group: child.pid, started: one(child.pid).started });
    expect(found.started).toBeGreaterThan(0);
    expect(found.command()).toBe('sleep 600');
    expect((await find('program')).program()).toBe('sleep');

    child.kill('SIGSTOP');
    await eventually(async () => (await find('command')).state === 'stopped');
    child.kill('SIGKILL');
    await once(child, 'exit');
    expect([await find('command'), one(child.pid)]).toEqual([undefined, undefined]);
  });
});

test('a process is known by a whole variable of its environment', async () => {
  const child = await sleeper();
  const found = (await listProcesses('environment')).find(({ pid }) => pid === child.pid);
  expect([found.has('MARK=one'), found.has('MARK=on')]).toEqual([true, false]);
});
