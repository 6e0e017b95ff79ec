import { join } from 'node:path';
import { takeLock } from '../../../src/state/store/lock.ts';
import { openSqliteStore } from '../../../src/state/store/sqlite.ts';
import { State } from '../../../src/state/store/state.ts';
import { eventually } from '../../world/world.ts';

/** Stops the hub and alters a stored schedule, as a long sleep or a crash would have left it. */
export async function whileAway(world, scheduleId, fields) {
  await world.cli(['hub', 'stop']);
  const release = await eventually(() => takeLock(join(world.env.TMUX_CLAUDE_HOME, 'hub.lock')));
  const state = await State.load(openSqliteStore(join(world.env.TMUX_CLAUDE_HOME, 'store.db')));
  await state.change((draft) =>
    draft.put('schedules', scheduleId, { ...draft.get('schedules', scheduleId), ...fields }),
  );
  await state.close();
  release();
}

/** Calls `attempt` with a time just ahead, and with a later one if the machine was too slow for that. */
export async function soon(attempt) {
  for (let leadMs = 1000; ; leadMs *= 2) {
    const result = await attempt(new Date(Date.now() + leadMs).toISOString());
    if (result.code !== 'invalid_time') return result;
  }
}
