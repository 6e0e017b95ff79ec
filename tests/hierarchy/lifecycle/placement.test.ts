import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { takeLock } from '../../../src/state/store/lock.ts';
import { openSqliteStore } from '../../../src/state/store/sqlite.ts';
import { State } from '../../../src/state/store/state.ts';
import { hasTmux } from '../../bed/components.ts';
import { newWorld } from '../../world/fixture.ts';
import { eventually } from '../../world/world.ts';

/** Stops the hub, and gives `work` its store. */
async function withStore(world, work) {
  await world.cli(['hub', 'stop']);
  const release = await eventually(() => takeLock(join(world.env.TMUX_CLAUDE_HOME, 'hub.lock')));
  const state = await State.load(openSqliteStore(join(world.env.TMUX_CLAUDE_HOME, 'store.db')));
  try {
    return await work(state);
  } finally {
    await state.close();
    release();
  }
}

const placements = (world) => withStore(world, (state) => state.all('instances').map(({ placement }) => placement));
const conversationOf = (world, id) => /[0-9a-f-]{36}/.exec(world.model.seen(id).headers['x-claude-code-session-id'])[0];

describe.skipIf(!hasTmux)('a placement', () => {
  test('has relative paths only, and follows the conversation over /clear', async () => {
    const world = await newWorld();
    world.repository.commit({ 'packages/api/index.js': '' });
    await world.spawn({ workDir: join(world.repository.path, 'packages/api'), task: 'First.' });
    await world.settle('exec_1');
    const expected = { environment: 'local', root: 'exec_1', folder: 'packages/api', generation: 1 };
    const first = conversationOf(world, 'exec_1');
    expect(await placements(world)).toEqual([{ ...expected, conversation: first }]);

    await world.call('type_keys', { instanceId: 'exec_1', keys: '/clear' });
    await eventually(async () => (await world.call('read', { instanceId: 'exec_1' })).output.includes('/clear'));
    await world.call('type_keys', { instanceId: 'exec_1', keys: '\r' });
    await world.call('send', { instanceId: 'exec_1', text: 'Second.' });
    await world.settle('exec_1');
    expect(conversationOf(world, 'exec_1')).not.toBe(first);
    expect(await placements(world)).toEqual([{ ...expected, conversation: conversationOf(world, 'exec_1') }]);
  });

  test('is made for an instance that was stored without one, which restarts in the same folder', async () => {
    const world = await newWorld({ light: true });
    await world.spawn({ mount: true });
    await world.spawn({ role: 'manager', parentId: 'exec_1' });
    await withStore(world, (state) =>
      state.change((draft) => {
        for (const id of ['exec_1', 'mgr_1_1']) draft.patch('instances', id, { placement: undefined });
      }),
    );
    for (const instanceId of ['exec_1', 'mgr_1_1']) {
      await world.call('restart', { instanceId, force: true });
      const { projectPath } = await world.instance(instanceId);
      const folder = await world.act(instanceId, { tool: 'Bash', input: { command: 'pwd' } });
      expect(folder.trim()).toBe(projectPath);
    }
    expect(await placements(world)).toMatchObject([{ root: null }, { root: 'mgr_1_1' }]);
  });
});

test.skipIf(!hasTmux)(
  'an environment that an earlier release has stopped wakes only if a pause stopped it',
  async () => {
    const world = await newWorld({ light: true });
    for (const name of ['paused', 'stopped']) {
      await world.call('env_create', { name, kind: 'local' });
      await world.spawn({ environment: name });
    }
    await world.call('pause', { instanceId: 'exec_1' });
    for (const name of ['paused', 'stopped']) await world.call('env_stop', { name });
    await withStore(world, (state) =>
      state.change((draft) => {
        for (const name of ['paused', 'stopped']) draft.patch('environments', name, { keptOff: undefined });
      }),
    );
    const delivery = async (instanceId) => (await world.call('send', { instanceId, text: 'Hello.' })).delivery;
    expect([await delivery('exec_1'), await delivery('exec_2')]).toEqual(['delivered', 'held']);
  },
);
