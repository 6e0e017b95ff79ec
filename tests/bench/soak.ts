import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { descriptors, ownProcesses, residentMb } from './processes.ts';
import { roomyWorld } from './stage.ts';
import { header, row } from './table.ts';

const MINUTES = 30;
const SAMPLE_MINUTES = 5;
const MESSAGES_PER_SPECIALIST = 20;
const PACE_MS = 400;

/** Specialists are spawned, commit, take messages, are read and terminated, over and over, under one hub and relay. */
export async function soakFigures() {
  const world = await roomyWorld();
  const { environment } = await world.spawn();
  const ours = (await ownProcesses(world, environment)).filter(({ name }) => /hub|relay/.test(name));
  const state = world.env.TMUX_CLAUDE_HOME;
  const storeFiles = () => readdirSync(state).filter((name) => name.startsWith('store.db'));
  const storeMb = () => storeFiles().reduce((sum, name) => sum + statSync(join(state, name)).size, 0) / 2 ** 20;

  header('Minute', 'Messages', ...ours.map(({ name }) => `${name}: memory, descriptors`), 'Store');
  const start = Date.now();
  let messages = 0;
  for (let minute = SAMPLE_MINUTES; minute <= MINUTES; minute += SAMPLE_MINUTES) {
    while (Date.now() - start < minute * 60_000) {
      const { instanceId } = await world.spawn({ role: 'specialist', parentId: 'exec_1' });
      await world.sh(instanceId, 'date +%N > work.txt; git add work.txt; git commit --quiet -m Work');
      for (let count = 0; count < MESSAGES_PER_SPECIALIST; count++, messages++) {
        await Promise.all([world.call('send', { instanceId, text: `Message ${messages}.` }), setTimeout(PACE_MS)]);
        await world.call('read', { instanceId });
      }
      await world.settle('exec_1');
      await world.call('terminate', { instanceId });
    }
    const cells = ours.map(({ pid }) => `${residentMb(pid).toFixed(0)} MB, ${descriptors(pid)}`);
    row(minute, messages, ...cells, `${storeMb().toFixed(1)} MB`);
  }
}
