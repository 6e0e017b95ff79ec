import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasTmux } from '../../bed/components.ts';
import { newWorld } from '../../world/fixture.ts';
import { bash } from '../../world/model.ts';

describe.skipIf(!hasTmux)('spawn', () => {
  test('brings a 50 KB context and a 200 KB task whole', async () => {
    const world = await newWorld();
    const text = (word, bytes) =>
      Array.from({ length: bytes / 20 }, (_, index) => `${word} "$x" ${index}`.padEnd(19, '.')).join('\n');
    const [context, task] = [text('rule', 50_000), text('step', 200_000)];
    await world.spawn({ context, task });
    await world.settle('exec_1');
    expect(world.model.seen('exec_1').system.includes(context)).toBe(true);
    expect(world.model.heard('exec_1').includes(task)).toBe(true);
  });

  test('without a task, calls no model', async () => {
    const world = await newWorld();
    await world.spawn();
    expect((await world.settle('exec_1')).instances).toMatchObject([
      { activity: 'idle', lastMessage: null, outcome: null },
    ]);
    expect(world.model.seen('exec_1')).toBeUndefined();
  });

  test('gives ten processes ten ids and ten records, starting from no hub', async () => {
    const world = await newWorld({ light: true });
    const json = JSON.stringify({ role: 'executive', workDir: '.', context: '' });
    const results = await Promise.all(Array.from({ length: 10 }, () => world.cli(['bridge', 'spawn', json])));
    const expected = Array.from({ length: 10 }, (_, index) => `exec_${index + 1}`).sort();
    expect(results.map(({ stdout }) => JSON.parse(stdout).instanceId ?? stdout).sort()).toEqual(expected);
    expect(
      (await world.call('list', { activity: 'idle' })).instances.map(({ instanceId }) => instanceId).sort(),
    ).toEqual(expected);
  }, 180_000);

  test("is not affected by the user's tmux.conf, shell start-up files or running Claude Code", async () => {
    const world = await newWorld({
      variables: { CLAUDECODE: '1', CLAUDE_CODE_ENTRYPOINT: 'outer', PRIVATE_THING: 'secret' },
    });
    const slow = 'echo ran > "$HOME/rc-ran"; sleep 600\n';
    world.home.write({
      '.tmux.conf': 'set -g base-index 1\nsetw -g pane-base-index 1\n',
      '.profile': slow,
      '.bashrc': slow,
    });
    const { paneId } = await world.spawn({ task: 'Hello.' });
    await world.settle('exec_1');
    expect(await world.tmux('exec_1', `capture-pane -p -t ${paneId}`)).toContain('Hello.');

    world.home.write({ '.profile': '', '.bashrc': '' });
    expect(await world.act('exec_1', bash('env'))).not.toMatch(/PRIVATE_THING|=outer/);
  });

  test('counts ids per parent, never reuses one, and skips the numbers of existing branches', async () => {
    const world = await newWorld({ light: true });
    world.repository.git('branch', 'tmux-claude/exec_1');
    world.repository.git('branch', 'tmux-claude/spec_3_0_1');
    const id = async (input) => (await world.spawn(input)).instanceId;
    expect(await id({ name: 'login-page' })).toBe('exec_2');
    expect(await id({ role: 'manager', parentId: 'login-page' })).toBe('mgr_2_1');
    await world.call('terminate', { instanceId: 'mgr_2_1' });
    expect(await id({ role: 'manager', parentId: 'exec_2' })).toBe('mgr_2_2');
    expect(await id({ role: 'specialist', parentId: 'mgr_2_2' })).toBe('spec_2_2_1');
    expect(await id({ role: 'specialist', parentId: 'exec_2' })).toBe('spec_2_0_1');
    expect(await id({ role: 'specialist' })).toBe('spec_4_0_1');
    expect(await id({ role: 'manager' })).toBe('mgr_5_1');

    expect(await world.instance('exec_2')).toMatchObject({ name: 'login-page', branch: 'tmux-claude/login-page' });
    const ids = async (filter) => (await world.call('list', filter)).instances.map(({ instanceId }) => instanceId);
    expect(await ids({ role: 'specialist', parentId: 'login-page' })).toEqual(['spec_2_0_1']);
    expect(await ids({ environment: 'docker' })).toEqual([]);
    expect(
      (await world.refusal('spawn', { role: 'executive', context: '', workDir: '.', name: 'login-page' })).code,
    ).toBe('already_exists');
  });

  test('holds a limit against spawns that come together', async () => {
    const world = await newWorld({ light: true });
    world.repository.commit({ 'tmux-claude.yaml': 'phase: 1\n' });
    await world.spawn();
    const results = await Promise.allSettled([1, 2, 3].map(() => world.spawn({ role: 'manager', parentId: 'exec_1' })));
    expect(results.map((result) => (result.status === 'rejected' ? result.reason.code : 'ok')).sort()).toEqual([
      'limit_reached',
      'limit_reached',
      'ok',
    ]);
    expect((await world.call('list')).instances).toHaveLength(2);
  });

  test('gives each role its model, brief and tools', async () => {
    const world = await newWorld();
    await world.cli(['up', 'Plan.', '--model', 'sonnet', '--specialist-model', 'haiku']);
    await world.spawn({ role: 'specialist', parentId: 'exec_1', task: 'Work.' });
    await world.cli(['up', 'Do it.', '--solo']);
    await world.settle('exec_1', 'exec_2');
    const [executive, specialist, solo] = ['exec_1', 'spec_1_0_1', 'exec_2'].map(world.model.seen);
    const ours = ({ tools }) => tools.flatMap((name) => /^mcp__tmux-claude__(.+)/.exec(name)?.[1] ?? []).sort();

    expect([executive.model, specialist.model]).toEqual([
      expect.stringContaining('sonnet'),
      expect.stringContaining('haiku'),
    ]);
    expect(ours(executive)).toEqual([
      'answer',
      'finish',
      'get_progress',
      'git_merge',
      'git_resolve',
      'git_status',
      'git_sync',
      'interrupt',
      'list',
      'read',
      'restart',
      'run_tasks',
      'send',
      'spawn',
      'terminate',
      'wait',
    ]);
    expect([ours(specialist), ours(solo)]).toEqual([[], ['finish']]);
    expect(executive.system).toContain('you do not write the implementation');
    expect(specialist.system).toContain('You answer to exec_1');
    expect(solo.system).toContain('You work alone');
  });

  test('shows the screen of an unknown start-up dialog, and leaves nothing behind', async () => {
    const world = await newWorld({ light: true, variables: { TMUX_CLAUDE_STARTUP_SECONDS: '20' } });
    await world.spawn();
    const { projectPath } = await world.spawn({ role: 'manager', parentId: 'exec_1' });
    world.folder('bin').script('claude', 'echo "Accept the new terms? (y/n)"; read answer');

    const { exitCode, stderr } = await world.cli(['up', 'Task.'], { env: { TMUX_CLAUDE_STARTUP_SECONDS: '1' } });
    expect(exitCode).toBe(1);
    expect(stderr).toMatch(/not ready after 1 s\. The screen of exec_2:\nAccept the new terms\? \(y\/n\)/);

    world.folder('bin').script('claude', 'echo "It broke." >&2; exit 9');
    expect(await world.refusal('spawn', { role: 'specialist', context: '', parentId: 'mgr_1_1' })).toMatchObject({
      code: 'startup_failed',
      message: expect.stringMatching(/exited with code 9[\s\S]*It broke\./),
    });

    expect((await world.call('list')).instances.map(({ instanceId }) => instanceId)).toEqual(['exec_1', 'mgr_1_1']);
    expect(await world.tmux('exec_1', "list-sessions -F '#S'")).toBe('claude_exec_1\nclaude_mgr_1_1\nrelay');
    expect(readdirSync(join(projectPath, '..', '..'))).toEqual(['exec_1']);
    expect(await world.sh('exec_1', 'git branch --list "*spec*"; git worktree list | grep -c spec || true')).toBe('0');
    expect(existsSync(join(world.root, 'state', 'credentials', 'exec_2.json'))).toBe(false);
    expect(world.repository.git('branch', '--list', '*exec_2', '*spec*')).toBe('');
  });

  test('refuses bad input, each time with the cause and a next step, and makes nothing', async () => {
    const world = await newWorld({ light: true });
    await world.spawn({ role: 'specialist' });
    const root = { role: 'executive', context: '', workDir: '.' };
    const cases = [
      [{ ...root, role: 'intern' }, 'invalid_argument', '"role" must be one of executive, manager, specialist'],
      [{ role: 'manager' }, 'invalid_argument', '"context" is required'],
      [{ role: 'manager', context: '' }, 'invalid_argument', '"workDir" is required'],
      [{ ...root, enviroment: 'local' }, 'invalid_argument', '"enviroment" is not known'],
      [{ ...root, parentId: 'exec_9' }, 'not_found', 'Instance not found: exec_9'],
      [{ ...root, role: 'manager', parentId: 'spec_1_0_1' }, 'invalid_argument', 'cannot be the parent of a manager'],
      [{ ...root, parentId: 'spec_1_0_1', image: 'x' }, 'invalid_argument', '"image" is for a root only'],
      [{ ...root, environment: 'mars' }, 'not_found', 'Environment not found: mars'],
      [{ ...root, from: 'no-such-ref' }, 'not_found', 'no-such-ref'],
      [{ ...root, from: '--output=x' }, 'invalid_argument', '"from" must be one word'],
      [{ ...root, name: 'exec_7' }, 'invalid_argument', 'looks like an instance id'],
      [{ ...root, name: '../up' }, 'invalid_argument', '"name" takes 1 to 40'],
      [{ ...root, workDir: 'README.md' }, 'invalid_argument', 'is not a folder'],
      [{ ...root, task: ' \n' }, 'invalid_argument', '"task" must not be empty'],
    ];
    for (const [input, code, cause] of cases) {
      expect(await world.refusal('spawn', input)).toEqual({
        code,
        message: expect.stringContaining(cause),
        next: expect.stringMatching(/\w.*\.$/),
      });
    }
    expect((await world.call('list')).instances).toHaveLength(1);
    expect((await world.spawn()).instanceId).toBe('exec_2');
  });
});
