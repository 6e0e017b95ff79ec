import { existsSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { dockerHost, hasTmux, sshdProgram } from '../../bed/components.ts';
import { containersOf, itsContainer, thisMachine } from '../../chaos/machine.ts';
import { addHost } from '../../environment/providers/ssh/host.ts';
import { startSshd } from '../../environment/providers/ssh/sshd.ts';
import { newWorld } from '../../world/fixture.ts';
import { useLightAgentOn } from '../../world/light-agent.ts';
import { eventually } from '../../world/world.ts';
import { addEndlessFilter } from './obstacles.ts';

/** The CLI is killed if it takes longer than the manual says. */
const downByForce = (world) => world.cli(['down', 'exec_1', '--force'], { timeout: 45_000 });

describe.skipIf(!hasTmux)('with a git filter that never ends', () => {
  test('the instances are ended at once, and `down --force` ends and says what it could not save', async () => {
    const world = await newWorld({ light: true });
    const machine = thisMachine(await world.spawn());
    await world.spawn({ role: 'manager', parentId: 'exec_1' });
    await world.sh('exec_1', 'git commit -q --allow-empty -m Committed');
    await world.sh('mgr_1_1', 'echo healthy > healthy.txt');
    await addEndlessFilter(world, 'exec_1');
    const isStuck = async () => (await world.sh('local', `ps -eo args | grep -c "[w]hile :; do sleep 1" || true`)) > 0;
    const careful = world.refusal('down', { instanceId: 'exec_1' });
    await eventually(isStuck);

    const pausing = world.call('pause', { instanceId: 'exec_1' }).catch(() => {});
    await eventually(async () => (await machine.instances()).length === 0);
    await world.untilActivity('exec_1', 'paused');

    const { exitCode, stdout, stderr } = await downByForce(world);
    expect([exitCode, stdout]).toEqual([0, 'Ended exec_1, mgr_1_1.\nIts branch is tmux-claude/exec_1.']);
    expect(stderr).toMatch(/Work may have been lost: .*git .*\/exec_1\b/);
    expect((await careful).message).toContain('being removed by force');
    await pausing;
    expect(world.repository.git('log', '-1', '--format=%s', 'tmux-claude/exec_1')).toBe('Committed');
    expect(world.repository.git('show', 'tmux-claude/mgr_1_1:healthy.txt')).toBe('healthy');
    await eventually(async () => (await machine.processes()).length === 0);
  });
});

describe.skipIf(!hasTmux)('down --force', () => {
  test('does not wait for a set-up that never ends', async () => {
    const world = await newWorld({ light: true });
    const gate = world.folder('gate');
    const setup = `case $PWD in *mgr*) : >${gate.path}/in; sleep 600;; esac`;
    world.folder('state').write({ 'config.yaml': `setup: ${JSON.stringify(setup)}` });
    const machine = thisMachine(await world.spawn());
    const spawning = world.refusal('spawn', { role: 'manager', context: '', parentId: 'exec_1' });
    await eventually(() => existsSync(`${gate.path}/in`));

    expect(await downByForce(world)).toMatchObject({ exitCode: 0, stderr: '' });
    expect((await spawning).message).toContain('being removed by force');
    await eventually(async () => (await machine.processes()).length === 0);
  });

  test.each(['tmux', 'relay'])('saves everything although %s is frozen', async (part) => {
    const world = await newWorld({ light: true });
    const machine = thisMachine(await world.spawn());
    await world.sh('exec_1', 'echo dirty > dirty.txt');
    expect(await machine.freeze(part)).toBeTruthy();
    expect(await downByForce(world)).toMatchObject({ exitCode: 0, stderr: '' });
    expect(world.repository.git('show', 'tmux-claude/exec_1:dirty.txt')).toBe('dirty');
    await eventually(async () => (await machine.processes()).length === 0);
  });

  test.skipIf(!dockerHost)('saves and removes a container in which everything is frozen', async () => {
    const world = await newWorld({ light: true, environment: 'docker' });
    const { container } = await itsContainer(world, await world.spawn());
    await world.sh('exec_1', 'echo dirty > dirty.txt');
    await container.pause();
    expect(await downByForce(world)).toMatchObject({ exitCode: 0, stderr: '' });
    expect(await containersOf(world)).toEqual([]);
    expect(world.repository.git('show', 'tmux-claude/exec_1:dirty.txt')).toBe('dirty');
  });

  test.skipIf(!sshdProgram)('says that what is out of reach may run on, and ends it when it is back', async () => {
    const sshd = await startSshd();
    useLightAgentOn(sshd);
    const world = await newWorld({ light: true });
    await addHost(world, sshd);
    const machine = thisMachine(await world.spawn({ environment: 'box' }));
    sshd.goDown();
    await world.untilActivity('exec_1', 'unreachable');
    expect((await downByForce(world)).stderr).toContain('exec_1 may still be running');
    expect(await machine.instances()).toEqual(['exec_1']);
    sshd.comeUp();
    await eventually(async () => (await machine.instances()).length === 0);
  });
});
