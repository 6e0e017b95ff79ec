import { setTimeout } from 'node:timers/promises';
import { expect } from 'vitest';
import { poll } from '../../src/platform/async/poll.ts';
import { bash, say } from '../world/model.ts';
import type { createWorld } from '../world/world.ts';

/** What a file of its own gives to `runChaos`. Its world's model must follow `chaosScript`. */
export interface Scenario {
  world: Awaited<ReturnType<typeof createWorld>>;
  roots: string[];
  /** Those that get the messages. */
  targets: string[];
  /** By name. One that resolves false found nothing to hit, and is not counted. */
  faults: Record<string, (random: Random) => Promise<unknown>>;
  /** Further work that is done under fault number `step`. */
  alongside?(step: number): Promise<void>;
  /** Runs once all is settled and counted. It takes the hierarchies down and looks for orphans. */
  checkRemains(): Promise<void>;
}

export interface Size {
  seed: number;
  faults: number;
  messages: number;
}

export type Random = ReturnType<typeof seeded>;

/** The seed decides which fault comes when. The timing of real processes is not ours to repeat. */
export const fullSize: Size = {
  seed: Number(process.env.CHAOS_SEED ?? 1),
  faults: Number(process.env.CHAOS_FAULTS ?? 200),
  messages: Number(process.env.CHAOS_MESSAGES ?? 2000),
};

export const PATIENCE_MS = 300_000;

export function seeded(seed: number) {
  let state = seed;
  const below = (limit: number) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  return { below, pick: <T>(items: T[]) => items[below(items.length)] as T };
}

/** Turns that take a moment, some with a tool call, so that messages arrive in every phase of one. */
export function chaosScript(seed: number) {
  const random = seeded(seed);
  return async () => {
    await setTimeout(random.below(200));
    return random.below(4) === 0 ? bash('git commit --quiet --allow-empty --message Step') : say('ok');
  };
}

/** Sends numbered messages under faults, then counts them in the last conversation that the model receives. */
export async function runChaos(scenario: Scenario, size: Size) {
  const { world, targets, faults, roots } = scenario;
  const random = seeded(size.seed);
  const began = Date.now();
  const sent = new Map(targets.map((id) => [id, [] as number[]]));
  // A frozen hub has not answered for these. Each may arrive or not, but never twice or out of order.
  const unanswered = new Set<number>();
  const hits = Object.fromEntries(Object.keys(faults).map((name) => [name, 0]));
  let [count, deck] = [0, [] as string[]];

  const send = async (instanceId: string, numbers: number[]) => {
    for (const number of numbers) {
      sent.get(instanceId)?.push(number);
      const answer = await world.call('send', { instanceId, text: `Note <${number}>.` }).catch(unlessHubIsSilent);
      if (!answer) unanswered.add(number);
    }
  };
  const isCalm = async () =>
    (await world.call('list').catch(unlessHubIsSilent))?.instances.every(
      ({ activity, unreadMessages }) => ['idle', 'busy'].includes(activity) && unreadMessages <= 5,
    );

  for (let step = 0; step < size.faults; ) {
    if (deck.length === 0) deck = Object.keys(faults);
    const name = deck.splice(random.below(deck.length), 1)[0] as string;
    const batches = new Map(targets.map((id) => [id, [] as number[]]));
    while (count < Math.ceil((size.messages * (step + 1)) / size.faults))
      batches.get(random.pick(targets))?.push(++count);
    const fault = setTimeout(random.below(300)).then(() => faults[name](random));
    const work = [...batches].map(([id, numbers]) => send(id, numbers));
    const [hit] = await Promise.all([fault, scenario.alongside?.(step), ...work]);
    if (hit === false) deck.push(name);
    else {
      hits[name]++;
      step++;
    }
    if (process.env.CHAOS_VERBOSE)
      console.log(`${Date.now() - began} ms: fault ${step}, ${name}, hit: ${hit !== false}`);
    // One fault in three falls into the recovery from the one before.
    if ((hit === false || random.below(3) > 0) && !(await poll(isCalm, PATIENCE_MS)))
      throw new Error(`No recovery from fault ${step} (${name}): ${await describe(world)}`);
  }

  const settle = async () => {
    const { reason } = await world.call('wait', { instanceIds: roots, timeoutSeconds: PATIENCE_MS / 1000 });
    if (reason !== 'settled') throw new Error(`Not settled (${reason}): ${await describe(world)}`);
  };
  await poll(isCalm, PATIENCE_MS);
  await settle();
  for (const instanceId of targets) {
    // From a process that has only its transcript to go by.
    await world.call('restart', { instanceId, force: true });
    await world.call('send', { instanceId, text: 'The end.' });
    await world.model.untilHeard(instanceId, 'The end.');
    const heard = [...world.model.heard(instanceId).matchAll(/Note <(\d+)>\./g)].map(([, number]) => Number(number));
    const due = sent.get(instanceId)?.filter((number) => !unanswered.has(number) || heard.includes(number));
    expect.soft(heard, `the conversation of ${instanceId}`).toEqual(due);
  }
  await settle();
  await scenario.checkRemains();
  return {
    ...size,
    messages: count,
    unanswered: unanswered.size,
    hits,
    seconds: Math.round((Date.now() - began) / 1000),
  };
}

export function unlessHubIsSilent(error) {
  if (error.code !== 'hub_unavailable') throw error;
}

async function describe(world: Scenario['world']): Promise<string> {
  const lines = [];
  for (const { instanceId, activity, reason = '', unreadMessages, settled } of (await world.call('list')).instances) {
    if (settled) continue;
    const { output } = await world
      .call('read', { instanceId, lines: 25 })
      .catch(({ message }) => ({ output: message }));
    lines.push(`${instanceId} is ${activity}, with ${unreadMessages} unread. ${reason}`, output);
  }
  return [...lines, (await world.cli(['hub', 'logs'])).stdout.slice(-3000)].join('\n');
}
