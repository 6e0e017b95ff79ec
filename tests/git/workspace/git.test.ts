import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasTmux } from '../../bed/components.ts';
import { newWorld, sharedWorld } from '../../world/fixture.ts';
import { bash } from '../../world/model.ts';
import { eventually } from '../../world/world.ts';

const COMMIT = 'echo work > work.txt; git add work.txt; git commit -qm Work';

const nextWorld = sharedWorld({ light: true });
let id;

async function spawnRoot(world, input = {}) {
  const spawned = await world.spawn(input);
  id = spawned.instanceId;
  return spawned;
}

/** Spawns a root in `workDir`, has it commit, takes it down, and gives what it saw there. */
async function roundTrip(world, workDir, look, input = {}) {
  const spawned = await spawnRoot(world, { workDir, ...input });
  const seen = await world.sh(id, `${look}; ${COMMIT}`);
  await world.call('down', { instanceId: id });
  return { ...spawned, seen };
}

describe.skipIf(!hasTmux)('a repository', () => {
  test('arrives with its uncommitted changes as one marked commit, and its tags', async () => {
    const world = await nextWorld();
    const { repository } = world;
    repository.commit({ '.gitignore': '*.log\n', 'gone.txt': 'x' }).git('tag', '-a', 'v1', '-m', 'One');
    repository.write({ 'README.md': 'edited', 'new ünï.txt': 'new', 'noise.log': 'x' }).git('rm', '-q', 'gone.txt');
    const before = repository.checkoutState();

    const { seen } = await roundTrip(
      world,
      repository.path,
      'ls; cat README.md; echo; git status --short; git describe main',
    );
    expect(seen).toBe('README.md\nnew ünï.txt\nedited\nv1');
    expect(repository.git('log', '--format=%s|%(trailers:separator=)', `main..tmux-claude/${id}`)).toBe(
      'Work|\nSnapshot of uncommitted changes|Tmux-Claude-Snapshot: true',
    );
    expect(repository.checkoutState()).toEqual(before);
    expect(readdirSync(join(repository.path, '.git')).filter((name) => /FETCH_HEAD|index\./.test(name))).toEqual([]);
  });

  test('starts at `from`, without the uncommitted changes', async () => {
    const world = await nextWorld();
    world.repository.commit({ 'later.txt': 'x' }).write({ 'dirty.txt': 'x' });
    expect((await roundTrip(world, '.', 'ls', { from: 'HEAD~1' })).seen).toBe('README.md');
  });

  test('works from a linked worktree', async () => {
    const world = await nextWorld();
    world.repository.git('worktree', 'add', '-q', '-b', 'feature', '../linked');
    const linked = world.folder('linked').commit({ 'feature.txt': 'x' }, 'Feature');
    expect((await roundTrip(world, linked.path, 'ls')).seen).toBe('README.md\nfeature.txt');
    expect(world.repository.git('log', '--format=%s', `tmux-claude/${id}`)).toBe('Work\nFeature\nStart');
  });

  test('works from a subfolder, for children too', async () => {
    const world = await newWorld({ light: true });
    world.repository.commit({ 'packages/a b/index.js': '' });
    const workDir = join(world.repository.path, 'packages', 'a b');
    const { projectPath } = await world.spawn({ workDir });
    const child = (input) => world.spawn({ role: 'specialist', parentId: 'exec_1', ...input });
    expect(projectPath).toMatch(/exec_1\/packages\/a b$/);
    expect((await child({ workDir })).projectPath).toMatch(/spec_1_0_1\/packages\/a b$/);
    expect((await child({ workDir: '../new' })).projectPath).toMatch(/spec_1_0_2\/packages\/new$/);
    await world.sh('exec_1', COMMIT);
    await world.call('pull', { instanceId: 'exec_1' });
    expect(world.repository.git('show', 'tmux-claude/exec_1:packages/a b/work.txt')).toBe('work');
  });

  test('works from a shallow clone', async () => {
    const world = await nextWorld();
    world.repository
      .commit({ 'second.txt': 'x' }, 'Second')
      .git('clone', '-q', '--depth=1', `file://${world.repository.path}`, '../shallow');
    const shallow = world.folder('shallow');
    expect((await roundTrip(world, shallow.path, 'git log --format=%s')).seen).toBe('Second');
    expect(shallow.git('log', '--format=%s', `tmux-claude/${id}`)).toBe('Work\nSecond');
    shallow.git('fsck', '--strict');
  });

  test.each([
    ['and no file', {}, ''],
    ['but a file', { 'first.txt': 'x' }, 'first.txt'],
  ])('works with no commit %s', async (_name, files, listing) => {
    const world = await nextWorld();
    const fresh = world.folder('fresh').init().write(files);
    expect((await roundTrip(world, fresh.path, 'ls')).seen).toBe(listing);
    expect(fresh.git('show', `tmux-claude/${id}:work.txt`)).toBe('work');
    expect(fresh.git('branch', '--format=%(refname:short)')).toBe(`tmux-claude/${id}`);
  });

  test('brings its submodules to every worktree, and is not removed with work left in one', async () => {
    const world = await newWorld({ light: true });
    const library = world.folder('library').init().commit({ 'lib.js': 'library code' });
    world.repository.git('-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', library.path, 'vendor/lib');
    world.repository.commit({});
    await world.spawn();
    await world.spawn({ role: 'specialist', parentId: 'exec_1' });
    expect(await world.sh('spec_1_0_1', 'git status --short; cat vendor/lib/lib.js')).toBe('library code');

    await world.sh('exec_1', `${COMMIT}; echo change >> vendor/lib/lib.js`);
    expect(await world.refusal('down', { instanceId: 'exec_1' })).toMatchObject({
      code: 'unsaved_work',
      message: expect.stringContaining('vendor/lib'),
    });
    await world.sh('exec_1', 'git -C vendor/lib checkout -q .');
    await world.call('down', { instanceId: 'exec_1' });
    expect(world.repository.git('diff', '--name-only', 'main', 'tmux-claude/exec_1')).toBe('work.txt');
  });

  test('copies ignored files that .worktreeinclude lists, and never commits them', async () => {
    const world = await newWorld({ light: true });
    world.home.write({ '.config/git/ignore': 'local*.json\n' });
    world.repository
      .commit({ '.gitignore': '.env\nother.key\n', '.worktreeinclude': '.env\nlocal*.json\n' })
      .write({ '.env': 'SECRET=1', 'other.key': 'x', 'config/local [1].json': '{}' });
    await world.spawn();
    await world.spawn({ role: 'specialist', parentId: 'exec_1' });
    // The user's global rules are not in a container, so they must not be what hides the file here.
    world.home.write({ '.config/git/ignore': '' });
    expect(await world.sh('spec_1_0_1', 'cat .env config/*; ls *.key 2>/dev/null || true; git status --short')).toBe(
      'SECRET=1{}',
    );

    await world.sh('spec_1_0_1', 'echo x > dirty.txt');
    await world.call('down', { instanceId: 'exec_1' });
    expect(world.repository.git('diff', '--name-only', 'main', 'tmux-claude/spec_1_0_1')).toBe('dirty.txt');
  });
});

describe.skipIf(!hasTmux)('branches', () => {
  test("a child starts from its parent's changes, committed or not", async () => {
    const world = await newWorld({ light: true });
    await world.spawn();
    await world.sh('exec_1', 'echo plan > PLAN.md');
    await world.spawn({ role: 'manager', parentId: 'exec_1' });
    expect(await world.sh('mgr_1_1', 'cat PLAN.md; git branch --show-current')).toBe('plan\ntmux-claude/mgr_1_1');
    expect(await world.sh('exec_1', 'git status --short; git log -1 --format=%s')).toBe(
      'Checkpoint before spawning mgr_1_1',
    );
  });

  test('reach the host after every turn, with nobody waiting', async () => {
    const world = await newWorld({ light: true });
    world.model.plan('exec_1', bash(`${COMMIT}; git tag from-agent`));
    await world.spawn({ task: 'Work.' });
    await eventually(async () => (await world.instance('exec_1')).commitsAhead === 1);
    const { storeId } = await world.call('hub_status');
    expect(world.repository.git('for-each-ref', '--format=%(refname) %(subject)')).toBe(
      `refs/heads/main Start\nrefs/heads/tmux-claude/exec_1 Work\nrefs/tmux-claude/${storeId}/exec_1 Work`,
    );
  });

  test('follow only while they are where we left them and checked out nowhere', async () => {
    const world = await nextWorld();
    const { git } = world.repository;
    const commitAndPull = async (subject) => {
      await world.sh(id, `git commit -q --allow-empty -m ${subject}`);
      return (await world.call('pull', { instanceId: id })).notices.join();
    };
    const tip = (ref = `tmux-claude/${id}`) => git('log', '-1', '--format=%s', ref);
    await spawnRoot(world);
    expect(await commitAndPull('One')).toBe('');

    git('switch', '-q', `tmux-claude/${id}`);
    expect(await commitAndPull('Two')).toContain('because it is checked out');
    expect(tip()).toBe('One');
    git('switch', '-q', 'main');
    expect([await commitAndPull('Three'), tip()]).toEqual(['', 'Three']);

    git('branch', '-f', `tmux-claude/${id}`, 'main');
    const [, hidden] = /you have moved or deleted it\. The work is at (\S+)\./.exec(await commitAndPull('Four'));
    expect([tip(), tip(hidden)]).toEqual(['Start', 'Four']);
  });

  test("that an agent moves or forges never touch the user's own", async () => {
    const world = await nextWorld();
    world.repository.git('branch', 'tmux-claude/mine');
    await spawnRoot(world);
    await world.sh(id, `${COMMIT}; git branch -f main; git branch tmux-claude/mine`);
    await world.call('pull', { instanceId: id });
    expect(
      world.repository.git('for-each-ref', '--format=%(subject)', 'refs/heads/main', 'refs/heads/tmux-claude/mine'),
    ).toBe('Start\nStart');

    const tree = `printf '100644 blob %s\\t.git\\n' "$(git rev-parse HEAD:work.txt)" | git mktree`;
    await world.sh(id, `git update-ref HEAD "$(git commit-tree "$(${tree})" -p HEAD -m Forged)"`);
    expect(await world.refusal('pull', { instanceId: id })).toMatchObject({
      code: 'git_failed',
      message: expect.stringContaining('.git'),
    });
    expect(world.repository.git('log', '-1', '--format=%s', `tmux-claude/${id}`)).toBe('Work');
    expect(existsSync(join(world.repository.path, 'work.txt'))).toBe(false);
  });
});
