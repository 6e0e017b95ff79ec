import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Failure } from '../../src/platform/failure.ts';
import { Link } from '../../src/protocol/link/link.ts';
import { dial } from '../../src/protocol/link/socket.ts';
import { findHome, hubSocket } from '../../src/state/settings/home.ts';
import { dockerHost, hasTmux } from '../bed/components.ts';
import { newWorld, occurrences } from '../world/fixture.ts';
import { say, tool } from '../world/model.ts';
import { installNewer } from '../world/newer.ts';
import { createWorld, eventually } from '../world/world.ts';

const status = async (world) => JSON.parse((await world.cli(['hub', 'status', '--json'])).stdout);

describe('the hub', () => {
  test('starts on first use, with no credential in its environment, and stops when told', async () => {
    const world = await newWorld();
    expect(await status(world)).toEqual({ running: false });
    await world.cli(['ls']);
    const { pid, storeId } = await status(world);
    expect(execFileSync('ps', ['eww', '-p', String(pid)], { encoding: 'utf8' })).toMatch(
      /^(?!.*ANTHROPIC).*TMUX_CLAUDE_HOME/s,
    );

    expect((await world.cli(['hub', 'stop'])).stdout).toBe('The hub has stopped.');
    expect(await status(world)).toEqual({ running: false });
    expect((await world.cli(['hub', 'logs'])).stdout).toContain(`as process ${pid}`);
    expect((await world.call('hub_status')).storeId).toBe(storeId);
  });

  test('says what is wrong with a damaged store, and leaves it alone', async () => {
    const world = await newWorld();
    const state = world
      .folder('state')
      .write({ 'store.db': 'This is no database, but it is long enough to look like one.' });
    expect(await world.cli(['ls'])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('store.db cannot be used'),
    });
    expect(state.read('store.db')).toMatch(/^This is no database/);
    rmSync(join(state.path, 'store.db'));
  });

  test.skipIf(!hasTmux)('works from a home whose path is too long for a socket, and has odd characters', async () => {
    const world = await newWorld({ light: true });
    world.env.TMUX_CLAUDE_HOME = join(world.root, `it's #{a} $long ${'x'.repeat(100)}`);
    await world.spawn({ task: 'Hello.' });
    expect((await world.settle('exec_1')).instances[0].lastMessage).toBe('ok');
  });

  test.skipIf(!hasTmux)('answers a repeated request without doing it again', async () => {
    const world = await newWorld({ light: true });
    await world.spawn();
    const call = async (name, input) => {
      const socket = await dial(hubSocket(findHome(world.env)));
      const link = new Link({
        input: socket,
        output: socket,
        side: 'dialer',
        lost: () => new Failure('internal', 'Lost.', ''),
      });
      return link.call('operation', { name, input, requestId: 'the-same' }).finally(() => link.close());
    };
    const child = { role: 'manager', parentId: 'exec_1', context: '' };
    const [first, second] = await Promise.all([call('spawn', child), call('spawn', child)]);
    const sent = await call('send', { instanceId: 'exec_1', text: 'Just once.' });
    await world.settle('exec_1');
    await world.cli(['hub', 'stop']);
    await world.cli(['ls']);

    expect([
      second,
      await call('spawn', child),
      await call('send', { instanceId: 'exec_1', text: 'Just once.' }),
    ]).toEqual([first, first, sent]);
    await world.settle('exec_1');
    expect((await world.call('list')).instances).toHaveLength(2);
    expect(occurrences(world.model.heard('exec_1'), 'Just once.')).toBe(1);
  });

  test.skipIf(!hasTmux)('gives way to a newer client and never to an older, and instances do not notice', async () => {
    const world = await newWorld({ light: true });
    const turn = world.model.hold('exec_1', tool('finish', { outcome: 'done', summary: 'Across the upgrade.' }));
    await world.spawn({ task: 'Work.' });
    await turn.reached;
    const pid = await world.pidOf('exec_1');
    const waiting = world.settle('exec_1');

    await installNewer(world)('ls');
    const upgraded = await status(world);
    expect(upgraded.version).toBe('99.0.0');
    turn.release();
    expect((await waiting).instances).toMatchObject([{ summary: 'Across the upgrade.' }]);
    expect([await world.pidOf('exec_1'), (await status(world)).pid]).toEqual([pid, upgraded.pid]);
    expect(
      await world.sh('exec_1', 'cat ../../../relay-*.cjs | grep -c "A later build"; ls ../../../relay-*.cjs | wc -l'),
    ).toMatch(/^1\s+1$/);
  });

  test.skipIf(!hasTmux)('learns what happened while it was killed, and completes the calls that waited', async () => {
    const world = await newWorld();
    await world.spawn();
    const child = world.model.hold('spec_1_0_1', say('Done in the dark.'));
    await world.spawn({ role: 'specialist', parentId: 'exec_1', task: 'Work.' });
    const parent = world.model.hold('exec_1', tool('finish', { outcome: 'done', summary: 'Called in the dark.' }));
    await world.call('send', { instanceId: 'exec_1', text: 'Think.' });
    const { projectPath } = await world.instance('exec_1');

    process.kill((await status(world)).pid, 'SIGKILL');
    child.release();
    parent.release();
    await eventually(() =>
      readFileSync(join(projectPath, '../../../journal.jsonl'), 'utf8').includes('Done in the dark.'),
    );
    expect((await world.settle('exec_1')).instances).toMatchObject([{ summary: 'Called in the dark.' }]);
    expect(occurrences(world.model.heard('exec_1'), 'Done in the dark.')).toBe(1);
  });

  test.skipIf(!dockerHost)('starts a new relay when the old one is killed', async () => {
    const world = await newWorld({ environment: 'docker', light: true });
    await world.spawn();
    await world.call('env_exec', { name: 'exec_1', command: ['sh', '-c', 'kill -9 $PPID'] }).catch(() => {});
    await world.call('send', { instanceId: 'exec_1', text: 'Still there?' });
    await world.settle('exec_1');
    expect(occurrences(world.model.heard('exec_1'), 'Still there?')).toBe(1);
  });

  const canMount = hasTmux && process.platform === 'linux' && process.getuid() === 0;
  test.skipIf(!canMount)('on a full disk fails a spawn clearly and whole, and works again with room', async () => {
    const world = await createWorld({ light: true });
    const state = world.folder('state').path;
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=6m', 'tmpfs', state]);
    onTestFinished(async () => {
      await world.clear();
      await world.cli(['hub', 'stop']);
      execFileSync('umount', ['--lazy', state]);
      await world.close();
    });
    await world.spawn();
    expect(() => writeFileSync(join(state, 'ballast'), Buffer.alloc(6 * 2 ** 20))).toThrow(/ENOSPC/);

    for (const args of [
      ['up', 'Task.'],
      ['spawn', 'manager', '--parent', 'exec_1'],
      ['send', 'exec_1', 'Lost?'],
    ]) {
      expect(await world.cli(args)).toMatchObject({
        exitCode: 1,
        stderr: expect.stringMatching(/^error: The disk is full .*\nFree some space and try again\.$/m),
      });
    }
    rmSync(join(state, 'ballast'));
    expect((await world.call('list')).instances).toMatchObject([{ instanceId: 'exec_1', unreadMessages: 0 }]);
    await world.spawn({ role: 'manager', parentId: 'exec_1', task: 'Now.' });
    await world.settle('exec_1');
  });
});
