import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { dockerHost, hasTmux, sshdProgram } from '../bed/components.ts';
import { addHost } from '../environment/providers/ssh/host.ts';
import { startSshd } from '../environment/providers/ssh/sshd.ts';
import { newWorld, sharedWorld } from './fixture.ts';
import { useLightAgentOn } from './light-agent.ts';
import { bash, say, tool } from './model.ts';

describe.skipIf(!hasTmux)('a shared world', () => {
  const nextWorld = sharedWorld({ light: true });

  test.each(['one test', 'another'])('keeps from %s what the other left', async () => {
    const world = await nextWorld();
    expect((await world.call('list')).instances).toEqual([]);
    expect(world.repository.git('log', '--all', '--format=%s')).toBe('Start');
    expect(existsSync(join(world.root, 'state', 'config.yaml'))).toBe(false);
    world.repository.commit({ 'left.txt': '' });
    world.folder('state').write({ 'config.yaml': 'restarts: 1\n' });
    await world.spawn();
  });
});

describe('the light stand-in', () => {
  async function expectItRuns(world, input = {}) {
    const { instanceId } = await world.spawn(input);
    expect(await world.act(instanceId, bash('ps -o args= -p $PPID; exit 3'))).toMatch(/^Exit code 3\n.*python/i);
    return instanceId;
  }

  test.skipIf(!hasTmux)('calls tools, queues messages, stops at Esc and resumes', async () => {
    const world = await newWorld({ light: true });
    const instanceId = await expectItRuns(world);
    await world.settle(instanceId);
    expect(JSON.parse(await world.act(instanceId, tool('list'))).instances).toMatchObject([{ instanceId }]);
    await world.settle(instanceId);

    const turn = world.model.hold(instanceId);
    world.model.plan(instanceId, say('Second.'));
    await world.call('send', { instanceId, text: 'One.' });
    await turn.reached;
    expect(await world.call('send', { instanceId, text: 'Two.' })).toMatchObject({ delivery: 'queued' });
    await world.call('interrupt', { instanceId });
    expect((await world.settle(instanceId)).instances).toMatchObject([{ activity: 'idle', lastMessage: 'Second.' }]);

    await world.call('restart', { instanceId, force: true });
    await world.call('send', { instanceId, text: 'Three.' });
    await world.model.untilHeard(instanceId, 'Three.');
    expect(world.model.heard(instanceId)).toMatch(/One\.\n\[Request interrupted by user\]\n.*Two\./);
  });

  test.skipIf(!dockerHost)('runs in a container', async () => {
    await expectItRuns(await newWorld({ light: true, environment: 'docker' }));
  });

  test.skipIf(!sshdProgram)('runs over SSH', async () => {
    const sshd = await startSshd();
    useLightAgentOn(sshd);
    const world = await newWorld();
    await addHost(world, sshd);
    await expectItRuns(world, { environment: 'box' });
  });
});
