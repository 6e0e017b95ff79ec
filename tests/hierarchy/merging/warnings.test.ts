import { describe, expect, test } from 'vitest';
import { hasTmux } from '../../bed/components.ts';
import { occurrences } from '../../world/fixture.ts';
import { bash } from '../../world/model.ts';
import { commit, edit, team } from '../../world/team.ts';
import { eventually } from '../../world/world.ts';

/** Has the instance run a script, and returns when the hub has looked at the result. */
async function work(world, id, script) {
  const output = await world.act(id, bash(script));
  await world.settle('mgr_1_1');
  // It waits its turn behind the looks that are under way.
  await world.call('git_conflicts', {});
  await world.settle('mgr_1_1');
  return output;
}

describe.skipIf(!hasTmux)('the parent is warned', () => {
  test('once of a real conflict, and not of edits to one file that merge', async () => {
    const world = await team(2);
    const warnings = () => occurrences(world.model.heard('mgr_1_1'), 'Conflict ahead');
    await work(world, 'spec_1_1_1', `${edit(1, 'one')}; ${commit()}`);
    await work(world, 'spec_1_1_2', edit(20, 'two'));
    expect(warnings()).toBe(0);

    await work(world, 'spec_1_1_2', edit(1, 'two'));
    expect(world.model.heard('mgr_1_1')).toContain(
      'the work of spec_1_1_2 and of spec_1_1_1 does not merge in shared.txt.',
    );
    await world.call('git_merge', { instanceId: 'spec_1_1_1' });
    await work(world, 'spec_1_1_2', edit(1, 'still two'));
    await world.spawn({ role: 'specialist', parentId: 'mgr_1_1' });
    await work(world, 'spec_1_1_3', 'echo x > unrelated.txt');
    expect(warnings()).toBe(1);
  });

  test('once, also when a run has ended one of the two and has yet to merge its work', async () => {
    const world = await team(1);
    await work(world, 'spec_1_1_1', edit(1, 'one'));
    const holds = Object.fromEntries(['spec_1_1_2', 'spec_1_1_3'].map((id) => [id, world.model.hold(id)]));
    const tasks = ['first', 'second'].map((id) => ({ id, instruction: 'Work.' }));
    const { runId } = await world.call('run_tasks', { parentId: 'mgr_1_1', tasks, timeoutSeconds: 0 });
    const peek = async () => (await world.call('run_tasks', { runId, timeoutSeconds: 0 })).tasks;
    await eventually(async () => (await peek()).every(({ instanceId }) => instanceId));
    const [first, second] = (await peek()).map(({ instanceId }) => instanceId);

    // A run merges in order, so the work of the second task waits for the first.
    await world.sh(second, edit(1, 'two'));
    holds[second].release();
    await eventually(async () => (await peek())[1].state === 'finished');
    await world.model.untilHeard('mgr_1_1', 'Conflict ahead');
    await world.act('spec_1_1_1', bash(commit()));
    await world.settle('spec_1_1_1');
    await world.call('git_conflicts', {});

    holds[first].release();
    expect(await world.call('run_tasks', { runId })).toMatchObject({ success: true });
    await work(world, 'spec_1_1_1', 'true');
    expect(occurrences(world.model.heard('mgr_1_1'), 'Conflict ahead')).toBe(1);
  });

  test("when its own uncommitted change conflicts with a child's, also after an earlier conflict there", async () => {
    const world = await team(2);
    await work(world, 'spec_1_1_1', 'git rm -q shared.txt');
    await work(world, 'spec_1_1_2', edit(1, 'two'));
    await work(world, 'spec_1_1_2', 'git checkout -q shared.txt');
    await work(world, 'mgr_1_1', edit(1, 'mine'));
    expect(world.model.heard('mgr_1_1')).toContain(
      'mgr_1_1 and of spec_1_1_1 does not merge in shared.txt (deleted and edited).',
    );
  });
});

describe.skipIf(!hasTmux)('in a shared worktree', () => {
  async function sharing(options = {}) {
    const world = await team(0, options);
    const shared = () => world.spawn({ role: 'specialist', parentId: 'mgr_1_1', workspaceMode: 'shared' });
    const [{ projectPath }] = await Promise.all([shared(), shared()]);
    return { world, projectPath };
  }

  test('two writers of one file are reported, once', async () => {
    const { world, projectPath } = await sharing({ light: false });
    const write = (name) => ({ tool: 'Write', input: { file_path: `${projectPath}/${name}`, content: 'text' } });
    await world.act('spec_1_1_1', write('both.txt'));
    await world.act('spec_1_1_2', write('own.txt'));
    await world.settle('mgr_1_1');
    await world.sh('mgr_1_1', 'rm both.txt');
    await world.act('spec_1_1_2', write('both.txt'));
    await world.model.untilHeard(
      'mgr_1_1',
      'spec_1_1_2 and spec_1_1_1 share a folder, and both have written both.txt.',
    );
    await world.settle('mgr_1_1');
    expect(occurrences(world.model.heard('mgr_1_1'), 'share a folder')).toBe(1);
  });

  test('commits take turns, and each names its instance', async () => {
    const { world } = await sharing();
    const ids = ['spec_1_1_1', 'spec_1_1_2'];
    const commits = (id) =>
      `for n in 1 2 3 4 5 6 7 8 9 10; do echo $n > ${id}; git add ${id} && git commit -qm $n -- ${id} || echo FAILED; done; echo over`;
    const together = (id) =>
      `echo > ../${id}.ready; until [ -e ../${ids[0]}.ready ] && [ -e ../${ids[1]}.ready ]; do sleep 0.01; done; ${commits(id)}`;
    expect(await Promise.all(ids.map((id) => world.act(id, bash(together(id)))))).toEqual(['over', 'over']);
    const trailers = await world.sh('mgr_1_1', "git log --format='%(trailers:valueonly)' main..");
    expect(ids.map((id) => occurrences(trailers, id))).toEqual([10, 10]);
  });

  test('nobody switches the branch, until one is alone again', async () => {
    const { world } = await sharing({ light: false });
    const attempts = [
      'switch main',
      'checkout main',
      'checkout -b other',
      'checkout -qb other',
      '-C . checkout -q --detach',
      'checkout HEAD~1',
    ];
    const allowed =
      'echo x >> shared.txt; git checkout -q shared.txt; git checkout -q main -- README.md; git status --short';
    const elsewhere =
      'git init -q ../../own && cd ../../own && git commit -q --allow-empty -m Plain && git switch -qc x && git log --format=%B';
    const output = await world.act(
      'spec_1_1_1',
      bash(
        `${attempts.map((attempt) => `git ${attempt}`).join('; ')}; ${allowed}; git branch --show-current; (${elsewhere})`,
      ),
    );
    expect(occurrences(output, 'its branch cannot be switched')).toBe(attempts.length);
    expect(output.trim().split('\n').slice(attempts.length)).toEqual(['tmux-claude/mgr_1_1', 'Plain']);

    await Promise.all(['spec_1_1_1', 'spec_1_1_2'].map((instanceId) => world.call('terminate', { instanceId })));
    await world.settle('mgr_1_1');
    expect(await world.act('mgr_1_1', bash('git switch -qc alone && git branch --show-current'))).toBe('alone');
  });
});
