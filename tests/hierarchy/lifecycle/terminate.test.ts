import { execFileSync } from 'node:child_process';
import { existsSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { dockerHost, hasTmux } from '../../bed/components.ts';
import { newWorld } from '../../world/fixture.ts';
import { bash } from '../../world/model.ts';

const ids = async (world) => (await world.call('list')).instances.map(({ instanceId }) => instanceId);

describe.each([
  ['local', hasTmux],
  ['docker', dockerHost],
])('on %s, terminate', (environment, available) => {
  test.skipIf(!available)('ends child processes that ignore hang-up, and only its own', async () => {
    const world = await newWorld({ environment });
    await world.spawn();
    await world.spawn({ role: 'specialist', parentId: 'exec_1' });
    const stubborn = `(nohup sh -c 'trap "" HUP TERM; while :; do sleep 1; done' >/dev/null 2>&1 & echo $!)`;
    const theirs = (await world.act('spec_1_0_1', bash(stubborn))).trim();
    await world.settle('exec_1');
    const others = (await world.act('exec_1', bash(stubborn))).trim();
    const isRunning = async (pid) => /^[^Z]/.test(await world.sh('exec_1', `ps -o stat= -p ${pid} || true`));
    expect(await isRunning(theirs)).toBe(true);

    await world.call('terminate', { instanceId: 'spec_1_0_1' });
    expect([await isRunning(theirs), await isRunning(others)]).toEqual([false, true]);
  });

  test.skipIf(!available)('first saves a dirty file, an unfetched commit, a stash and a side branch', async () => {
    const world = await newWorld({ light: true, environment });
    await world.spawn();
    await world.sh(
      'exec_1',
      `git switch -qc side/idea; echo idea > idea.txt; git add .; git commit -qm Idea; git switch -q -
       echo stashed >> README.md; git stash -q
       echo one > one.txt; git add .; git commit -qm Unfetched; echo dirty > dirty.txt`,
    );
    await world.call('terminate', { instanceId: 'exec_1' });

    const { git } = world.repository;
    expect(git('log', '--format=%s', 'tmux-claude/exec_1')).toBe(
      'Save uncommitted changes of exec_1\nUnfetched\nStart',
    );
    expect(git('show', 'tmux-claude/exec_1:dirty.txt')).toBe('dirty');
    expect(git('for-each-ref', '--format=%(subject)', 'refs/tmux-claude')).toMatch(/Idea\nWIP on/);
    expect(git('branch', '--format=%(refname:short)')).toBe('main\ntmux-claude/exec_1');
    expect(await world.call('env_list')).toEqual({ environments: [] });
  });
});

describe.skipIf(!hasTmux)('terminate', () => {
  test('passes children to the parent, unless it cascades', async () => {
    const world = await newWorld({ light: true });
    await world.spawn();
    const manager = await world.spawn({ role: 'manager', parentId: 'exec_1' });
    const shared = await world.spawn({ role: 'specialist', parentId: 'mgr_1_1', workspaceMode: 'shared' });
    expect(shared).toMatchObject({ projectPath: manager.projectPath, branch: 'tmux-claude/mgr_1_1' });

    expect((await world.call('terminate', { instanceId: 'mgr_1_1' })).terminated).toEqual(['mgr_1_1']);
    expect(await world.instance('spec_1_1_1')).toMatchObject({ parentId: 'exec_1', activity: 'idle' });
    await world.sh('spec_1_1_1', 'echo late > late.txt');

    expect((await world.call('terminate', { instanceId: 'exec_1', cascade: true })).terminated).toEqual([
      'exec_1',
      'spec_1_1_1',
    ]);
    expect(world.repository.git('show', 'tmux-claude/mgr_1_1:late.txt')).toBe('late');
    expect(existsSync(manager.projectPath)).toBe(false);
    expect(JSON.parse(world.home.read('.claude.json')).projects?.[manager.projectPath]).toBeUndefined();
  });

  test('is refused, with the instance left running, when the work cannot be saved', async () => {
    const world = await newWorld({ light: true });
    await world.spawn();
    await world.sh('exec_1', 'echo one > one.txt; git add .; git commit -qm Precious');
    renameSync(join(world.repository.path, '.git'), join(world.root, 'moved'));

    expect(await world.refusal('down', { instanceId: 'exec_1' })).toMatchObject({
      code: 'unsaved_work',
      next: expect.stringContaining('force'),
    });
    expect((await world.instance('exec_1')).activity).toBe('idle');
    expect(await world.call('wait', { instanceIds: ['exec_1'] })).toMatchObject({ reason: 'attention', saved: false });

    expect((await world.call('down', { instanceId: 'exec_1', force: true })).notices[0]).toContain(
      'Work may have been lost',
    );
    expect(await ids(world)).toEqual([]);
  });

  test('with force gives up only what cannot be saved', async () => {
    const world = await newWorld({ light: true });
    world.repository.git('init', '-q', 'empty');
    expect((await world.spawn()).notices).toEqual([expect.stringContaining('empty is a repository with no commit')]);
    await world.sh('exec_1', 'git init -q vendor; echo x > vendor/own.txt; echo dirty > root.txt');
    await world.spawn({ role: 'specialist', parentId: 'exec_1' });
    await world.sh('spec_1_0_1', 'echo dirty > child.txt');
    expect((await world.refusal('down', { instanceId: 'exec_1' })).message).toContain(
      'vendor is a repository of its own',
    );

    await world.call('down', { instanceId: 'exec_1', force: true });
    expect(world.repository.git('diff', '--name-only', 'main', 'tmux-claude/spec_1_0_1')).toBe('child.txt\nroot.txt');
  });

  test("saves an agent's own worktrees, and says where its own branches are", async () => {
    const world = await newWorld({ light: true });
    world.repository.commit({ '.gitignore': '.claude/\n' });
    await world.spawn();
    await world.sh(
      'exec_1',
      `git worktree add -q --detach .claude/worktrees/inner; echo inner > .claude/worktrees/inner/work.txt
       git worktree add -q --detach ../outer; echo outer > ../outer/work.txt
       git switch -qc feature/x; git commit -q --allow-empty -m Aside; git switch -q -`,
    );
    const said = (await world.call('down', { instanceId: 'exec_1' })).notices.join('\n');
    const { git } = world.repository;
    for (const name of ['inner', 'outer'])
      expect(git('show', `${new RegExp(`${name} is on (\\S+)\\.`).exec(said)[1]}:work.txt`)).toBe(name);
    expect(git('log', '-1', '--format=%s', /feature\/x .* It is at (\S+)\./.exec(said)[1])).toBe('Aside');
  });

  test('keeps a half-done merge aside, off the branch', async () => {
    const world = await newWorld({ light: true });
    await world.spawn();
    await world.sh(
      'exec_1',
      `git switch -qc other; echo theirs > README.md; git commit -qam Theirs; git switch -q -
       echo ours > README.md; git commit -qam Ours; git merge other || true; echo note > note.txt`,
    );
    const { notices } = await world.call('down', { instanceId: 'exec_1' });
    expect(notices).toEqual([
      expect.stringContaining('The branch other in the environment has work'),
      'Work that could not go onto tmux-claude/exec_1 is on tmux-claude/exec_1-rescued.',
    ]);
    expect(world.repository.git('show', 'tmux-claude/exec_1:README.md')).toBe('ours');
    expect(world.repository.git('show', 'tmux-claude/exec_1-rescued:note.txt')).toBe('note');
  });

  test("leaves a session that only looks like ours in the user's own tmux", async () => {
    const world = await newWorld({ light: true });
    const env = { ...world.env, TMUX_TMPDIR: world.folder('own').path };
    const tmux = (...args) => execFileSync('tmux', args, { env, encoding: 'utf8' });
    tmux('new-session', '-d', '-s', 'claude_exec_1', 'cat');
    onTestFinished(() => void tmux('kill-server'));

    expect((await world.cli(['up', 'Hello.', '--rm'], { env })).stdout).toContain('exec_1');
    expect(await ids(world)).toEqual([]);
    expect(tmux('list-sessions', '-F', '#S #{pane_dead}')).toBe('claude_exec_1 0\n');
  });
});
