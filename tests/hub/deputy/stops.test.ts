import { describe, expect, test } from 'vitest';
import { soon } from '../../automation/schedule/clock.ts';
import { thisMachine } from '../../chaos/machine.ts';
import { addEndlessFilter } from '../../hierarchy/lifecycle/obstacles.ts';
import { eventually } from '../../world/world.ts';
import { hasSshHost, newUnattendedWorld } from './fixture.ts';

const exec = { instanceId: 'exec_1' };

async function withUnattended() {
  const { world, sshd, deputy } = await newUnattendedWorld({ light: true });
  const machine = thisMachine(await world.spawn());
  const untilHalted = () => eventually(async () => (await machine.instances()).length === 0);
  const goDown = () => {
    sshd.goDown();
    return world.untilActivity('exec_1', 'unreachable');
  };
  return { world, sshd, deputy, machine, untilHalted, goDown };
}

describe.skipIf(!hasSshHost)('under a deputy', () => {
  test('the emergency stop holds its schedules, also after its restart, until it is lifted', async () => {
    const { world, deputy, machine } = await withUnattended();
    expect(await world.call('emergency_stop')).toEqual({ success: true, paused: ['exec_1'], notices: [] });
    expect(await machine.instances()).toEqual([]);
    const schedule = (time) => world.call('schedule_create', { to: 'exec_1', text: 'On schedule.', time });
    const { at } = await soon((time) => schedule(time).catch((error) => error));
    await eventually(() => Date.now() > Date.parse(at));
    const pid = deputy.pid();
    process.kill(pid, 'SIGKILL');
    await eventually(async () => deputy.pid() !== pid && !(await world.instance('exec_1')).lastKnown);
    expect((await world.call('schedule_list')).schedules).toMatchObject([{ status: 'pending' }]);
    expect([await machine.instances(), world.model.askedSince(0)]).toEqual([[], []]);

    expect(await world.call('resume_all')).toMatchObject({ success: true, resumed: ['exec_1'], notices: [] });
    await world.model.untilHeard('exec_1', 'On schedule.');
  });

  test('that is out of reach, the stop says so, and comes before a message that was waiting', async () => {
    const { world, sshd, untilHalted, goDown } = await withUnattended();
    await goDown();
    await world.call('send', { ...exec, text: 'Sent before the stop.' });
    expect(await world.cli(['emergency-stop'])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/exec_1 may still be running.*first thing/s),
    });
    sshd.comeUp();
    await untilHalted();
    await world.untilActivity('exec_1', 'paused');
    expect(world.model.askedSince(0)).toEqual([]);

    expect((await world.call('resume', exec)).notices).toEqual([expect.stringContaining('stands for everything else')]);
    await world.model.untilHeard('exec_1', 'Sent before the stop.');
  });

  test('that is out of reach, a lifting and a hold are carried out when it is back', async () => {
    const { world, sshd, machine, goDown } = await withUnattended();
    await world.spawn();
    await world.call('emergency_stop');
    await goDown();
    expect((await world.call('pause', { ...exec, hold: true })).paused).toEqual([]);
    expect((await world.call('resume_all')).success).toBe(false);
    sshd.comeUp();
    await world.untilActivity('exec_2', 'idle');
    expect((await world.call('send', { ...exec, text: 'Hello.' })).delivery).toBe('held');
    expect(await machine.instances()).toEqual(['exec_2']);
  });

  test('that is frozen, the emergency stop replaces it, and outranks a `resume` that was waiting', async () => {
    const { world, deputy, machine } = await withUnattended();
    await world.spawn();
    await world.call('pause', { ...exec, hold: true });
    const pid = deputy.pid();
    process.kill(pid, 'SIGSTOP');
    const resuming = world.refusal('resume', exec);
    await world.call('list');
    expect(await world.call('emergency_stop')).toMatchObject({ success: true, paused: ['exec_1', 'exec_2'] });
    expect((await resuming).message).toBe('exec_1 was stopped meanwhile.');
    expect(await machine.instances()).toEqual([]);
    expect(deputy.pid()).not.toBe(pid);
  });

  test('`down --force` ends in time with a git filter that never ends', async () => {
    const { world, machine } = await withUnattended();
    await world.sh('exec_1', 'git commit -q --allow-empty -m Committed');
    await addEndlessFilter(world, 'exec_1');
    const { exitCode, stderr } = await world.cli(['down', 'exec_1', '--force'], { timeout: 45_000 });
    expect([exitCode, await machine.instances()]).toEqual([0, []]);
    expect(stderr).toContain('Work may have been lost');
    expect(world.repository.git('log', '-1', '--format=%s', 'tmux-claude/exec_1')).toBe('Committed');
  });
});
