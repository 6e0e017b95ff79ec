import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { dockerHost } from '../../bed/components.ts';
import { hasSshHost, newUnattendedWorld } from '../../hub/deputy/fixture.ts';
import { newWorld } from '../../world/fixture.ts';

const LEAVE = 'git checkout -q --detach; echo x > left; git add left; git commit -qm Left; git checkout -q -';
const leftRef = (notices) => /"Left" at (\S+)\./.exec(notices.join('\n'))[1];

// There the agent is not root, who can read everything.
describe.skipIf(!dockerHost)('in a container', () => {
  test('what cannot be read refuses `down`, and is all that force loses', async () => {
    const world = await newWorld({ light: true, environment: 'docker' });
    world.repository.commit({ 'listed/old': 'x' });
    await world.spawn();
    await world.sh(
      'exec_1',
      `mkdir closed; echo x | tee a secret z closed/file listed/old listed/new >> README.md
       chmod 000 secret closed; chmod 400 listed`,
    );
    const refused = await world.cli(['down', 'exec_1']);
    const forced = await world.cli(['down', 'exec_1', '--force']);
    expect([refused.exitCode, forced.exitCode]).toEqual([1, 0]);
    for (const path of ['secret', 'closed/', 'listed/old', 'listed/new'])
      for (const { stdout, stderr } of [refused, forced]) expect(stdout + stderr).toContain(`exec_1/${path}`);
    expect(world.repository.git('diff', '--name-only', 'main', 'tmux-claude/exec_1')).toBe('README.md\na\nz');
  });

  test('a closed file in a copy costs no other', async () => {
    const world = await newWorld({ light: true, environment: 'docker' });
    await world.call('env_create', { name: 'box' });
    const notes = world.folder('notes');
    await world.spawn({ environment: 'box', workDir: notes.path, workspaceMode: 'shared' });
    await world.sh('exec_1', 'printf x | tee a secret z; chmod 000 secret');
    expect((await world.refusal('down', { instanceId: 'exec_1' })).message).toContain('secret');
    await world.call('down', { instanceId: 'exec_1', force: true });
    expect(['a', 'secret', 'z'].map(notes.read)).toEqual(['x', 'x', 'x']);
  });

  test("a mounted repository keeps a child's left commit when its worktree goes", async () => {
    const world = await newWorld({ light: true, environment: 'docker' });
    if (process.getuid() === 0) execFileSync('chown', ['-R', '1001:1001', world.repository.path]);
    await world.spawn({ mount: true });
    await world.spawn({ role: 'specialist', parentId: 'exec_1' });
    await world.sh('spec_1_0_1', LEAVE);
    const { notices } = await world.call('terminate', { instanceId: 'spec_1_0_1' });
    expect(world.repository.git('show', `${leftRef(notices)}:left`)).toBe('x');
  });
});

test.skipIf(!hasSshHost)(
  'an unattended hierarchy is saved to a repository that was made anew',
  { timeout: 240_000 },
  async () => {
    const { world } = await newUnattendedWorld({ light: true });
    const { repository } = world;
    const root = await world.spawn();
    const child = await world.spawn({ role: 'specialist', parentId: 'exec_1' });
    await world.sh('box', `cd ${child.projectPath}; ${LEAVE}`);
    await world.call('terminate', { instanceId: child.instanceId });
    const hide = 'git update-index --skip-worktree README.md; echo hidden > README.md';
    await world.sh('box', `cd ${root.projectPath}; echo x > work; git add work; git commit -qm Work; ${hide}`);
    await world.call('pull', { instanceId: 'exec_1' });
    rmSync(join(repository.path, '.git'), { recursive: true });
    repository.init();

    const { notices } = await world.call('down', { instanceId: 'exec_1' });
    const files = ['tmux-claude/exec_1:work', 'tmux-claude/exec_1:README.md', `${leftRef(notices)}:left`];
    expect(repository.git('show', ...files)).toBe('x\nhidden\nx');
  },
);
