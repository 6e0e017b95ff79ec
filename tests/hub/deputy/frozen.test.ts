import { existsSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { listProcesses } from '../../../src/hub/supervision/processes.ts';
import { trySignal } from '../../../src/platform/signals.ts';
import { occurrences } from '../../world/fixture.ts';
import { eventually } from '../../world/world.ts';
import { hasSshHost, newUnattendedWorld } from './fixture.ts';

/** The shell has the id of the process that it watches in its script. */
async function watchdogOf(pid) {
  return (await listProcesses()).find(({ command }) => command.includes(`hub=${pid} `))?.pid;
}

describe.skipIf(!hasSshHost)('a deputy that is frozen', { timeout: 240_000 }, () => {
  test('has a watchdog, is replaced by the host even without one, and then gets the call that waited', async () => {
    const { world, deputy } = await newUnattendedWorld({ light: true });
    await world.spawn();
    const pid = deputy.pid();
    const watchdog = await eventually(() => watchdogOf(pid));
    process.kill(pid, 'SIGSTOP');
    onTestFinished(() => void (existsSync(deputy.home) && deputy.pid() === pid && trySignal(pid, 'SIGKILL')));
    // As for a deputy of an earlier release.
    process.kill(watchdog, 'SIGKILL');

    await world.call('send', { instanceId: 'exec_1', text: 'Still there?' });
    await eventually(() => deputy.pid() !== pid);
    await eventually(() => world.model.heard('exec_1').includes('Still there?'));
    await world.settle('exec_1');
    expect(occurrences(world.model.heard('exec_1'), 'Still there?')).toBe(1);
  });
});
