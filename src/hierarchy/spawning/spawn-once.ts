import { toFailure } from '../../platform/failure.ts';
import type { Uses } from '../services.ts';
import type { Spawned } from './spawn.ts';

const MAX_ATTEMPTS = 3;

/**
 * Runs `spawn` unless a hub that died before it could answer has done so. `environment` is given for a caller that
 * outlasts a lost link, and whose spawn is therefore tried again.
 */
export async function spawnOnce(
  { state, roster, environments }: Uses<'state' | 'environments' | 'roster'>,
  { key, environment, signal }: { key: string; environment?: string; signal: AbortSignal },
  spawn: () => Promise<Spawned>,
): Promise<Spawned> {
  const earlier = () => roster.all().find(({ requestKey }) => requestKey === key);
  // A half-made one is being taken back.
  await state.changes.until(() => earlier()?.ready ?? true, { signal });
  const made = earlier();
  if (made) return { instanceId: made.id, notices: [] };

  for (let attempt = 1; ; attempt++) {
    try {
      return await spawn();
    } catch (error) {
      if (!environment || attempt === MAX_ATTEMPTS || toFailure(error).code !== 'unreachable') throw error;
      const isOver = () =>
        !state.get('environments', environment) || environments.status(environment) !== 'unreachable';
      await state.changes.until(isOver, { signal });
    }
  }
}
