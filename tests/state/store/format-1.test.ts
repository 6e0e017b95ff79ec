import { copyFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../../src/platform/files/package-root.ts';
import { newWorld } from '../../world/fixture.ts';

// Written by release 0.1.0: a paused hierarchy in a container, a held message, a schedule and a workflow run.
// It stands for what users have on disk, so it is never written again. A new format adds a file of its own.
const STORED = packageFile('tests', 'state', 'store', 'format-1.db');

test('a store of format 1 opens whole', async () => {
  const world = await newWorld({ light: true });
  const store = join(world.folder('state').path, 'store.db');
  copyFileSync(STORED, store);
  // The stored container's engine does not exist, so the world could not remove it.
  onTestFinished(async () => {
    await world.cli(['env', 'rm', 'local', '--force']);
    await world.cli(['hub', 'stop']);
    for (const suffix of ['', '-wal', '-shm']) rmSync(store + suffix, { force: true });
  });

  expect((await world.call('list')).instances).toMatchObject([
    { instanceId: 'exec_1', name: 'greetings', activity: 'paused', branch: 'tmux-claude/greetings', commitsAhead: 5 },
    { instanceId: 'mgr_1_1', parentId: 'exec_1', outcome: 'done', summary: 'Both files are merged.' },
    { instanceId: 'spec_1_1_1', parentId: 'mgr_1_1', task: 'Write greet.js.', workDir: '/home/user/project' },
    { instanceId: 'spec_1_1_2', environment: 'docker-1' },
  ]);
  expect((await world.instance('exec_1')).unreadMessages).toBeGreaterThan(0);
  expect((await world.call('env_list')).environments).toMatchObject([{ kind: 'docker', status: 'stopped' }]);
  expect((await world.call('network_status')).environments).toMatchObject([{ network: 'allowlist' }]);
  expect((await world.call('schedule_list')).schedules).toMatchObject([{ cron: '0 3 29 2 *', text: 'Leap day.' }]);
  expect((await world.call('workflow_list')).runs).toMatchObject([{ name: 'Count', status: 'completed', steps: 2 }]);
  expect((await world.call('usage')).hierarchies).toMatchObject([
    { replies: 19, totalTokens: 38, budget: [{ kind: 'tokens', limit: 2_000_000, spent: 38 }] },
  ]);
  const { events } = await world.call('events', { cursor: 0 });
  expect(events.slice(0, 48).map(({ sequence }) => sequence)).toEqual(Array.from({ length: 48 }, (_, n) => n + 1));

  // Ids go on from the stored counters.
  expect((await world.spawn()).instanceId).toBe('exec_2');
});
