import { describe, expect, test } from 'vitest';
import { trySignal } from '../../../src/platform/signals.ts';
import { hasTmux } from '../../bed/components.ts';
import { listProcesses } from '../../bed/processes.mjs';
import { thisMachine } from '../../chaos/machine.ts';
import { occurrences } from '../../world/fixture.ts';
import { createWorld, eventually } from '../../world/world.ts';

const isRunning = (pid) => listProcesses().some((each) => each.pid === pid);

async function start(onTestFinished, options = {}) {
  const world = await createWorld(options);
  onTestFinished(() => world.close());
  const machine = thisMachine(await world.spawn({ task: 'The first task.' }));
  await world.settle('exec_1');
  const freeze = async (command) => {
    const pid = Number(await world.tmux('exec_1', command));
    onTestFinished(() => void trySignal(pid, 'SIGCONT'));
    process.kill(pid, 'SIGSTOP');
    return pid;
  };
  const crashes = async () =>
    (await world.call('events', { limit: 1000 })).events.filter(({ type }) => type === 'instance.crashed');
  const expectEachOnce = async (...texts) => {
    await world.settle('exec_1');
    expect(texts.map((text) => occurrences(world.model.heard('exec_1'), text))).toEqual(texts.map(() => 1));
    expect(await machine.instances()).toEqual(['exec_1']);
  };
  return { world, machine, freeze, crashes, expectEachOnce };
}

const SERVER = "display-message -p '#{pid}'";

describe.skipIf(!hasTmux).concurrent('a frozen tmux', () => {
  test('is named by the calls that meet it, and replaced with no message lost', async ({ onTestFinished }) => {
    const { world, freeze, crashes, expectEachOnce } = await start(onTestFinished);
    const server = await freeze(SERVER);
    const [sent, ...refused] = await Promise.all([
      world.call('send', { instanceId: 'exec_1', text: 'The second task.' }),
      world.refusal('read', { instanceId: 'exec_1' }),
      world.refusal('spawn', { role: 'manager', context: '', parentId: 'exec_1' }),
    ]);
    const namesTmux = expect.stringContaining('tmux did not answer');
    expect(sent).toMatchObject({ delivery: 'held', reason: namesTmux });
    for (const failure of refused) expect(failure).toMatchObject({ code: 'timeout', message: namesTmux });

    await expectEachOnce('The first task.', 'The second task.');
    expect(await crashes()).toMatchObject([{ instanceId: 'exec_1', text: namesTmux }]);
    expect(isRunning(server)).toBe(false);
  });

  test('is replaced when nobody calls, also by a new relay', async ({ onTestFinished }) => {
    const { world, machine, freeze, crashes, expectEachOnce } = await start(onTestFinished, { light: true });
    const server = await freeze(SERVER);
    await machine.killRelay();
    await eventually(async () => (await crashes()).length > 0);
    await world.call('send', { instanceId: 'exec_1', text: 'The second task.' });
    await expectEachOnce('The first task.', 'The second task.');
    expect(isRunning(server)).toBe(false);
  });

  test('costs no instance its process if only the control client is frozen', async ({ onTestFinished }) => {
    const { world, freeze, crashes, expectEachOnce } = await start(onTestFinished, { light: true });
    await freeze("list-clients -F '#{client_pid}'");
    await world.call('send', { instanceId: 'exec_1', text: 'The second task.' });
    await expectEachOnce('The first task.', 'The second task.');
    expect(await crashes()).toEqual([]);
  });

  test('is noticed to be gone by way of a frozen control client too', async ({ onTestFinished }) => {
    const { world, freeze, crashes, expectEachOnce } = await start(onTestFinished, { light: true });
    const server = Number(await world.tmux('exec_1', SERVER));
    const client = await freeze("list-clients -F '#{client_pid}'");
    process.kill(server, 'SIGKILL');
    await eventually(async () => (await crashes()).length > 0);
    await expectEachOnce('The first task.');
    expect(isRunning(client)).toBe(false);
  });
});
