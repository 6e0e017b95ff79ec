import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { hasTmux, sshdProgram } from '../bed/components.ts';
import { killHub, thisMachine } from '../chaos/machine.ts';
import { addHost } from '../environment/providers/ssh/host.ts';
import { startSshd } from '../environment/providers/ssh/sshd.ts';
import { newWorld } from '../world/fixture.ts';
import { useLightAgentOn } from '../world/light-agent.ts';
import { eventually } from '../world/world.ts';

const canMount = hasTmux && process.platform === 'linux' && process.getuid() === 0;
const MEGABYTES = 8;

function smallDiskAt(path) {
  execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${MEGABYTES}m,nr_inodes=2000,mode=700`, 'tmpfs', path]);
  const ballast = join(path, 'ballast');
  return {
    fill: () => expect(() => writeFileSync(ballast, Buffer.alloc(MEGABYTES * 2 ** 20))).toThrow(/ENOSPC/),
    fillWithFiles: () =>
      execFileSync('sh', ['-c', 'mkdir "$0"; cd "$0"; seq 2000 | xargs touch 2>/dev/null; :', ballast]),
    free: () => rmSync(ballast, { recursive: true }),
    unmount: () => execFileSync('umount', ['--lazy', path]),
  };
}

async function expectNamedEverywhere(world, words) {
  await eventually(async () => (await world.cli(['ls'])).stdout.includes(words));
  expect(JSON.parse((await world.cli(['ls', '--json'])).stdout)[0].reason).toContain(words);
  expect(await world.cli(['doctor'])).toMatchObject({ exitCode: 1, stdout: expect.stringContaining(words) });
  const { exitCode, stderr } = await world.cli(['wait', 'exec_1']);
  expect([exitCode, stderr]).toEqual([4, expect.stringContaining(words)]);
}

describe.skipIf(!canMount)('a full disk', () => {
  test("of the host's state is named, and the emergency stop works on it and is not forgotten", async () => {
    const world = await newWorld({ light: true });
    const state = world.folder('state').path;
    const disk = smallDiskAt(state);
    onTestFinished(async () => {
      await world.clear();
      await world.cli(['hub', 'stop']);
      disk.unmount();
    });
    const turn = world.model.hold('exec_1');
    const machine = thisMachine(await world.spawn({ task: 'Work.' }));
    await turn.reached;
    disk.fill();
    await expectNamedEverywhere(world, `The disk that holds ${state} is full.`);

    expect(await world.call('emergency_stop')).toMatchObject({
      success: true,
      notices: expect.arrayContaining([expect.stringContaining('could not be stored')]),
    });
    const stoppedAt = Date.now();
    expect([await machine.instances(), (await world.instance('exec_1')).activity]).toEqual([[], 'paused']);
    disk.free();
    await eventually(() => readFileSync(join(state, 'store.db-wal'), 'latin1').includes('"resumed":[]'));
    await killHub(world);
    expect((await world.call('list')).emergencyStop).toBeDefined();
    expect(world.model.askedSince(stoppedAt)).toEqual([]);
    expect((await world.call('resume_all')).resumed).toEqual(['exec_1']);
  });

  test.skipIf(!sshdProgram)('of an environment is named, out of bytes or out of files', async () => {
    const sshd = await startSshd();
    useLightAgentOn(sshd);
    sshd.home.write({ '.tmux-claude/kept': '' });
    const disk = smallDiskAt(join(sshd.home.path, '.tmux-claude'));
    onTestFinished(disk.unmount);
    const world = await newWorld({ light: true });
    await addHost(world, sshd);
    const turn = world.model.hold('exec_1');
    await world.spawn({ environment: 'box', task: 'Work.' });
    await turn.reached;

    disk.fill();
    await expectNamedEverywhere(world, ' in box is full.');
    const { message, next } = await world.refusal('spawn', { role: 'manager', context: '', parentId: 'exec_1' });
    expect(`${message} ${next}`).toMatch(/disk.* is full/);
    disk.free();
    await eventually(async () => (await world.call('list')).notices === undefined);
    disk.fillWithFiles();
    expect((await world.cli(['doctor'])).stdout).toContain(' in box is full.');
    disk.free();
  });
});
