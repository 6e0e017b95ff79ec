import { setTimeout } from 'node:timers/promises';
import { expect } from 'vitest';
import { poll } from '../../src/platform/async/poll.ts';
import { trySignal } from '../../src/platform/signals.ts';
import { addEndlessFilter } from '../hierarchy/lifecycle/obstacles.ts';
import { killHub } from './machine.ts';
import { PATIENCE_MS, type Random, type Scenario } from './run.ts';

// The faults that freeze something or stop everything. Any scenario can have them.

type World = Scenario['world'];
/** Resolves with how to thaw it, or with false if it found nothing to freeze. */
export type Freeze = (random: Random) => Promise<false | (() => Promise<unknown>)>;

/** From this long after an emergency stop was asked for, the model must hear nothing. */
const QUIET_AFTER_MS = 2000;

/** It thaws after a moment. With `mayLast`, one in four times it does not, and the product has to replace it. */
export function freezing(freeze: Freeze, mayLast: boolean) {
  return async (random: Random) => {
    const [lasts, forMs] = [mayLast && random.below(4) === 0, random.below(2000)];
    const thaw = await freeze(random);
    if (thaw && !lasts) await setTimeout(forMs).then(thaw);
    return thaw !== false;
  };
}

export async function freezeProcess(pid: number) {
  return trySignal(pid, 'SIGSTOP') && (async () => trySignal(pid, 'SIGCONT'));
}

export function freezeHub(world: World): Freeze {
  return () => world.call('hub_status').then(({ pid }) => freezeProcess(pid), noHit);
}

/** Stops everything for a few seconds, in half of which the hub is killed too. Instances may still be recovering. */
export function emergencyStop(world: World, roots: string[]) {
  return async (random: Random) => {
    const [killsHub, forMs] = [random.below(2) === 0, 1000 + random.below(2000)];
    await untilReachable(world, roots);
    const askedAt = Date.now();
    expect(await world.call('emergency_stop')).toMatchObject({ success: true, paused: expect.arrayContaining(roots) });
    if (killsHub) await killHub(world);
    await setTimeout(Math.max(0, askedAt + QUIET_AFTER_MS - Date.now()) + forMs);
    expect((await world.call('list')).emergencyStop).toBeDefined();
    expect(world.model.askedSince(askedAt + QUIET_AFTER_MS), 'requests under the emergency stop').toEqual([]);
    expect(await world.call('resume_all')).toMatchObject({ success: true, lifted: true });
  };
}

/** A spawn hangs in the filter, and the emergency stop must work all the same. */
export function endlessFilter(world: World, roots: string[]) {
  return async (random: Random) => {
    const parentId = random.pick(roots);
    await untilReachable(world, roots);
    await addEndlessFilter(world, parentId);
    const spawning = world.refusal('spawn', { role: 'specialist', context: '', parentId });
    await setTimeout(500 + random.below(1000));
    await emergencyStop(world, roots)(random);
    expect((await spawning).code).not.toBe('internal');
    await untilReachable(world, roots);
    await world.sh(parentId, 'git config --unset filter.endless.clean; rm -f .gitattributes file.stuck');
  };
}

async function untilReachable(world: World, roots: string[]) {
  const answers = (id: string) => world.sh(id, 'true').then(() => true, noHit);
  const allAnswer = async () => !(await Promise.all(roots.map(answers))).includes(false);
  expect(await poll(allAnswer, PATIENCE_MS), 'every environment answers').toBe(true);
}

const noHit = () => false as const;
