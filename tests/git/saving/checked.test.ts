import { existsSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { workspaceRig } from '../rig.ts';

const BRANCH = 'tmux-claude/exec_1';
const commit = (name) => `echo ${name} > ${name}; git add ${name}; git commit -qm ${name}`;
const remove = (...path) => rmSync(join(...path), { recursive: true });
const subjects = ({ project }) => project.git('log', '--all', '--format=%s').split('\n');

async function started(options = {}) {
  const rig = await workspaceRig(options);
  return { rig, project: rig.project, agent: await rig.place() };
}

describe('the host is checked', () => {
  const dropRefs = ({ git }, ...patterns) => {
    for (const ref of git('for-each-ref', '--format=%(refname)', ...patterns).split('\n')) git('update-ref', '-d', ref);
  };
  test.each([
    [
      'cloned the repository again',
      (project) => {
        project.git('clone', '-q', '--no-local', '--single-branch', '.', '../again');
        remove(project.path);
        renameSync(join(project.path, '../again'), project.path);
      },
    ],
    [
      'made another repository in its place',
      (project) => {
        remove(project.path, '.git');
        project.init();
      },
    ],
    ['deleted the result branch', (project) => dropRefs(project, 'refs/heads/tmux-claude')],
    [
      'deleted our refs and run gc',
      (project) => {
        dropRefs(project, 'refs/tmux-claude', 'refs/heads/tmux-claude');
        project.git('gc', '-q', '--prune=now');
      },
    ],
    [
      'lost an object',
      (project) =>
        remove(project.path, '.git/objects', project.git('rev-parse', `${BRANCH}:work`).replace(/^../, '$&/')),
    ],
  ])('after the user has %s', async (_what, damage) => {
    const { rig, project, agent } = await started({ prepare: (folder) => folder.write({ carried: 'x' }) });
    agent.sh(`${commit('work')}; git switch -qc side; ${commit('side')}; git switch -q -`);
    await rig.save();
    agent.sh('git branch -D side');
    damage(project);

    expect((await rig.rescue(agent)).code).toBeUndefined();
    expect(project.git('show', `${BRANCH}:work`)).toBe('work');
    expect(subjects(rig)).toContain('side');
    expect(project.git('for-each-ref')).toContain('exec_1.carried');
    project.git('fsck', '--strict');
  });

  test('and a repository that is gone is named, although all was saved once', async () => {
    const { rig, project, agent } = await started();
    await rig.save();
    remove(project.path);
    expect(await rig.rescue(agent)).toEqual({
      code: 'git_failed',
      said: `The repository ${project.path}/.git is gone.`,
    });
  });

  test('and a result branch that the user has reset is said to lack the work', async () => {
    const { rig, project, agent } = await started();
    agent.sh(commit('work'));
    await rig.save();
    project.git('branch', '-f', BRANCH, 'main');
    expect((await rig.rescue(agent)).said).toMatch(/you have moved or deleted it. The work is at refs\/tmux-claude/);
  });

  test.each([
    ['deleted', (path) => remove(path)],
    ['emptied', (path) => readdirSync(path).map((name) => remove(path, name))],
  ])('and a copied folder that was %s comes back', async (_what, damage) => {
    const { rig, project, agent } = await started({ isPlain: true });
    agent.write({ 'out/result': 'x' });
    await rig.save();
    damage(project.path);
    expect((await rig.save()).join()).toContain('came back');
    expect(['README.md', 'out/result'].map(project.read)).toEqual(['Hello.', 'x']);
  });

  test("and of a copy's deleted files only an agent's come back, at removal", async () => {
    const { rig, project, agent } = await started({ isPlain: true, prepare: (folder) => folder.write({ stays: '' }) });
    agent.write({ result: 'x' });
    await rig.save();
    for (const name of ['README.md', 'result']) remove(project.path, name);
    expect(await rig.save()).toEqual([]);
    expect((await rig.rescue(agent)).said).toContain('no longer had result,');
    expect(readdirSync(project.path).sort()).toEqual(['result', 'stays']);
  });
});

describe('a commit on no branch', () => {
  test.each([
    ['a detached HEAD', `git checkout -q --detach; ${commit('lost')}; git checkout -q ${BRANCH}`],
    ['a reset', `${commit('lost')}; git reset -q --hard HEAD^`],
    ['a deleted branch', `git switch -qc side; ${commit('lost')}; git switch -q -; git branch -D side`],
    ['a tag', `${commit('lost')}; git tag -am One v1; git reset -q --hard HEAD^`],
    ['an emptied reflog', `${commit('lost')}; git reset -q --hard HEAD^; git reflog expire --expire=now --all`],
    ['a removed worktree', `git worktree add -q --detach ../w; (cd ../w; ${commit('lost')}); git worktree remove ../w`],
  ])('is saved and named after %s', async (_what, script) => {
    const { rig, project, agent } = await started();
    agent.sh(`${script}; ${commit('kept')}`);
    expect(await rig.save()).toEqual([]);
    const [, ref] = /^Commits that were left on no branch are saved: "lost" at (\S+)\.$/.exec(
      (await rig.rescue(agent)).said,
    );
    expect(project.git('show', `${ref}:lost`)).toBe('lost');
  });

  test.each([
    ['amended', 'echo more >> old; git commit -qa --amend -m Better'],
    ['rebased', `git switch -qc up HEAD^; ${commit('up')}; git switch -q -; git rebase -q up`],
    ['squashed', 'echo more >> old; git commit -qam More; git reset -q --soft HEAD~2; git commit -qm Both'],
    ['stashed and popped', 'echo x > new; echo more >> old; git stash -qu; git stash pop -q'],
  ])('that was only %s is saved without a word', async (_what, script) => {
    const { rig, agent } = await started();
    const old = agent.sh(`${commit('old')}; git rev-parse HEAD`);
    agent.sh(script);
    expect(await rig.rescue(agent)).toEqual({ said: '' });
    expect(rig.project.git('rev-list', '--all')).toContain(old);
  });

  test('reaches the host in the same turn, and many take one notice', async () => {
    const { rig, agent } = await started();
    agent.sh(`for n in 1 2 3 4 5 6 7; do ${commit('try$n')}; git reset -q --hard HEAD^; done; git tag -am Notes v1`);
    await rig.save();
    expect(subjects(rig).filter((subject) => subject.startsWith('try'))).toHaveLength(7);
    expect((await rig.rescue(agent)).said).toMatch(/^Commits .* and 2 more\. See `git for-each-ref \S+`\.$/);
    expect(rig.project.git('for-each-ref', '--format=%(refname) %(subject)')).toContain('exec_1/tags%2Fv1 Notes');
    expect(rig.project.git('tag')).toBe('');
  });

  test('that is over the quota is named, and holds up nothing', async () => {
    const { rig, project, agent } = await started();
    rig.configure('quota: {sizeMb: 1}');
    const large = agent.commit({ zeros: Buffer.alloc(2_000_000) }).git('rev-parse', '--short=12', 'HEAD');
    agent.sh(`git reset -q --hard HEAD^; ${commit('small')}; git reset -q --hard HEAD^; ${commit('work')}`);
    expect(await rig.save()).toEqual([]);
    expect(await rig.rescue(agent)).toEqual({ said: expect.stringMatching(`could not be saved: ${large}.*quota`) });
    expect([project.git('show', `${BRANCH}:work`), subjects(rig).includes('small')]).toEqual(['work', true]);
  });
});

describe('a file that `git status` does not show', () => {
  const prepare = (project) => project.commit({ 'in/a': 'a', 'out/b': 'b', 'out/c': 'c', '.gitignore': 'cache/\n' });
  test.each([
    ['assume-unchanged', 'git update-index --assume-unchanged out/b'],
    ['skip-worktree', 'git update-index --skip-worktree out/b; git update-index --assume-unchanged out/b'],
    ['outside a sparse cone', 'git sparse-checkout set in; mkdir out'],
    ['outside a sparse index', 'git sparse-checkout set --sparse-index in; mkdir out'],
    ['behind a broken index', 'echo junk > "$(git rev-parse --git-path index)"'],
    ['without its .git', 'rm .git'],
    ['in a new repository', 'rm -rf .git; git init -q'],
  ])('is saved: %s', async (_what, script) => {
    const { rig, project, agent } = await started({ prepare });
    agent.sh(`${script}; echo edited > out/b; echo new > out/ü; git init -q cache/tool`);
    expect(await rig.rescue(agent)).toEqual({ said: '' });
    expect(project.git('-c', 'core.quotePath=false', 'diff', '--name-status', 'main', BRANCH)).toBe(
      'M\tout/b\nA\tout/ü',
    );
  });

  test('is named if it is hidden inside a submodule', async () => {
    const { rig, agent } = await started({
      prepare(folder) {
        folder.git('clone', '-q', '.', '../library');
        folder.git('-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', '../library', 'lib');
        folder.commit({});
      },
    });
    expect(await rig.rescue(agent)).toEqual({ said: '' });
    agent.sh('cd lib; git update-index --assume-unchanged README.md; echo hidden > README.md');
    expect(await rig.rescue(agent)).toEqual({ code: 'unsaved_work', said: expect.stringContaining('lib/README.md') });
  });

  test.each([
    ['lib/new.c', 'echo x > lib/new.c'],
    ['in/.git', `git init -q in; cd in; ${commit('inner')}`],
    ['fixture/.git', 'mkdir -p fixture/.git; echo x > fixture/.git/config'],
    ['git~1', 'echo x > git~1'],
    [
      'bad.x',
      'git config filter.x.clean false; git config filter.x.required true; echo "*.x filter=x" > .gitattributes; echo x > bad.x',
    ],
  ])('is named, and costs no other: %s', async (path, script) => {
    const { rig, project, agent } = await started({
      prepare(folder) {
        prepare(folder).git('update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},lib`);
        folder.git('commit', '-qm', 'Add a submodule');
        folder.git('checkout', 'lib');
      },
    });
    agent.sh(`echo one > a-first; echo two > z-last; ${script}`);
    expect(await rig.rescue(agent)).toEqual({
      code: 'unsaved_work',
      said: expect.stringContaining(`${agent.path}/${path}`),
    });
    expect(project.git('show', `${BRANCH}:a-first`, `${BRANCH}:z-last`)).toBe('one\ntwo');
  });
});

describe('a damaged repository', () => {
  const withEntry = (name) =>
    `tree=$({ git ls-tree HEAD; printf '100644 blob %s\\t${name}\\n' "$(git rev-parse HEAD:good)"; } | git mktree)
     git update-ref HEAD "$(git commit-tree $tree -p HEAD -m Bad)"`;
  test.each([
    ['a path', withEntry('.git'), ''],
    [
      'an author',
      `git update-ref HEAD "$(git cat-file commit HEAD | sed "s/^parent .*/parent $(git rev-parse HEAD)/; s/^author A </author A /" | git hash-object -t commit -w --literally --stdin)"`,
      '',
    ],
    [
      'a .gitmodules',
      `printf '[submodule "a"]\\npath = a\\nurl = -x\\n' > .gitmodules; git add .; git commit -qm Bad`,
      ', except .gitmodules',
    ],
  ])('with %s that fsck rejects gives up its files, and the commits before', async (_what, script, except) => {
    const { rig, project, agent } = await started();
    const sibling = await rig.place('spec_1_0_1');
    sibling.sh(commit('sibling'));
    agent.sh(`${commit('good')}; ${script}; ${commit('later')}; echo dirty > dirty`);
    await expect(rig.save()).rejects.toMatchObject({ code: 'git_failed', next: expect.stringContaining('by force') });
    expect(subjects(rig)).toContain('sibling');

    const said = expect.stringContaining(`The files of ${BRANCH} are on ${BRANCH}-rescued${except}.`);
    for (const _attempt of [1, 2]) expect(await rig.rescue(agent, sibling)).toEqual({ code: 'git_failed', said });
    expect(project.git('ls-tree', '--name-only', `${BRANCH}-rescued`)).toBe('README.md\ndirty\ngood\nlater');
    expect(project.git('log', '--format=%s', `main..${BRANCH}-rescued`)).toBe(`Save the files of ${BRANCH}\ngood`);
    project.git('fsck', '--strict');
  });

  test.each([
    ['emptied', ': >'],
    ['deleted', 'rm'],
  ])('with an object that was %s is mended from the files', async (_what, damage) => {
    const { rig, project, agent } = await started();
    agent.sh(`echo work > work; touch -t 202001010000 work; git add work; git commit -qm Work; echo dirty > dirty
      object=$(git rev-parse --git-path objects/$(git rev-parse HEAD:work | sed 's,..,&/,')); chmod u+w $object; ${damage} $object`);
    expect(await rig.rescue(agent)).toEqual({ said: '' });
    expect(project.git('show', `${BRANCH}^:work`, `${BRANCH}:dirty`)).toBe('work\ndirty');
  });

  test('with a left commit that cannot be read gives up its branches', async () => {
    const { rig, project, agent } = await started();
    agent.sh(`${commit('lost')}; object=$(git rev-parse --git-path objects/$(git rev-parse HEAD | sed 's,..,&/,'))
      git reset -q --hard HEAD^; ${commit('work')}; chmod u+w $object; echo junk > $object; echo dirty > dirty`);
    await rig.save();
    await rig.rescue(agent);
    expect(project.git('show', `${BRANCH}:work`, `${BRANCH}:dirty`)).toBe('work\ndirty');
  });

  test('made in the place of `.git` gives up its commits too', async () => {
    const { rig, project, agent } = await started();
    agent.sh(`rm -rf .git; git init -q; ${commit('draft')}; git rm -q draft; ${commit('work')}`);
    const [, ref] = /"work" at (\S+)\.$/.exec((await rig.rescue(agent)).said);
    expect(project.git('show', `${BRANCH}:work`, `${ref}^:draft`)).toBe('work\ndraft');
  });
});

describe('a spawn over what is left', () => {
  const [child, worktree] = ['../spec_1_0_1', 'git worktree add -q --lock -b tmux-claude/spec_1_0_1 ../spec_1_0_1'];
  test.each([
    ['a folder', `mkdir ${child}; echo old > ${child}/old`],
    ['a file', `echo old > ${child}`],
    ['a repository', `git init -q ${child}; cd ${child}; ${commit('old')}`],
    ['a worktree', `${worktree}; echo old > ${child}/old`],
    ['a worktree whose folder is gone', `${worktree}; (cd ${child}; ${commit('old')}); rm -r ${child}`],
  ])('works, and keeps %s', async (_what, script) => {
    const { rig, project, agent } = await started();
    agent.sh(script);
    const placed = await rig.place('spec_1_0_1');
    expect([placed.git('status', '--short', '--branch'), existsSync(join(placed.path, 'old'))]).toEqual([
      '## tmux-claude/spec_1_0_1',
      false,
    ]);
    const { code, said } = await rig.rescue(agent, placed);
    const [, ref] = /leftover-spec_1_0_1.* is (?:on|at) (\S+)\./.exec(said);
    expect([code, project.git('grep', '-h', 'old', ref)]).toEqual([undefined, 'old']);
  });
});
