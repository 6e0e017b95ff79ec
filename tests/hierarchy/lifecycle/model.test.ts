import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { hasTmux } from '../../bed/components.ts';
import { killHub, thisMachine } from '../../chaos/machine.ts';
import { seeded } from '../../chaos/run.ts';
import { newWorld } from '../../world/fixture.ts';
import { eventually } from '../../world/world.ts';

// The manual's rules for pausing as a model, against a real hub that is killed under one command in four.

const STEPS = Number(process.env.MODEL_STEPS ?? 40);
const SEEDS = process.env.MODEL_SEED ? [Number(process.env.MODEL_SEED)] : [1, 2];

const isHeld = (all, one) => one.pause === 'hold' || one.isSpent || one.isUnderStop || all.isKeptOff;
const runs = (all, one) => !one.pause && !isHeld(all, one);

async function newHierarchy(world) {
  const spawned = await world.spawn({ environment: 'box', task: 'Begin.' });
  await world.settle(spawned.instanceId);
  return { id: spawned.instanceId, spawned, pause: undefined, isSpent: false, isUnderStop: false, sent: [] };
}

/** Each does its call, and changes the model as the manual says. */
const commands = {
  async pause(world, _all, one) {
    expect((await world.call('pause', { instanceId: one.id })).paused).toEqual([one.id]);
    one.pause ??= 'plain';
  },
  async hold(world, _all, one) {
    await world.call('pause', { instanceId: one.id, hold: true });
    one.pause = 'hold';
  },
  async resume(world, all, one) {
    if (one.isSpent) return expect((await world.refusal('resume', { instanceId: one.id })).next).toContain('budget');
    const { notices } = await world.call('resume', { instanceId: one.id });
    expect(notices).toHaveLength(Number(all.stopStands));
    Object.assign(one, { pause: undefined, isUnderStop: false });
    all.isKeptOff = false;
  },
  async send(world, all, one) {
    one.sent.push(`Note <${one.sent.length}>.`);
    const { delivery } = await world.call('send', { instanceId: one.id, text: one.sent.at(-1) });
    if (isHeld(all, one)) expect(delivery).toBe('held');
    else one.pause = undefined;
  },
  async spendBudget(world, _all, one) {
    await world.call('budget', { instanceId: one.id, tokens: 1 });
    await eventually(async () => (await world.instance(one.id)).pausedBy === 'budget');
    one.isSpent = true;
  },
  async raiseBudget(world, _all, one) {
    await world.call('budget', { instanceId: one.id, tokens: null });
    if (one.isSpent && one.pause === 'plain') one.pause = undefined;
    one.isSpent = false;
  },
  async stopEnvironment(world, all) {
    expect((await world.call('env_stop', { name: 'box' })).status).toBe('stopped');
    all.isKeptOff = true;
  },
  async startEnvironment(world, all) {
    await world.call('env_start', { name: 'box' });
    all.isKeptOff = false;
  },
  async emergencyStop(world, all) {
    expect((await world.call('emergency_stop')).success).toBe(true);
    all.stopStands = true;
    for (const one of all.hierarchies) one.isUnderStop = true;
  },
  async resumeAll(world, all) {
    expect((await world.call('resume_all')).success).toBe(true);
    all.stopStands = false;
    for (const one of all.hierarchies) one.isUnderStop = false;
  },
  async down(world, all, one, force) {
    if (all.hierarchies.length === 1) return;
    expect((await world.call('down', { instanceId: one.id, force })).terminated).toEqual([one.id]);
    all.hierarchies = all.hierarchies.filter((other) => other !== one);
  },
};
// Twice as likely, or nearly everything would be held nearly all of the time.
const deck = [...Object.keys(commands), 'resume', 'send', 'raiseBudget', 'startEnvironment', 'resumeAll'];

test.skipIf(!hasTmux).each(SEEDS)('random commands and crashes, seed %i', { timeout: 600_000 }, async (seed) => {
  const random = seeded(seed * 7919);
  const world = await newWorld({ light: true });
  await world.call('env_create', { name: 'box', kind: 'local' });
  const all = { isKeptOff: false, stopStands: false, hierarchies: [await newHierarchy(world)] };
  const machine = thisMachine(all.hierarchies[0].spawned);
  const story = [];

  async function expectModelToHold() {
    const running = all.hierarchies.flatMap((one) => (runs(all, one) ? one.id : []));
    // What is said to be stopped is so at once. What comes back may take a moment.
    const isSpent = (id) => all.hierarchies.some((one) => one.id === id && one.isSpent);
    const unwanted = (await machine.instances()).filter((id) => !running.includes(id) && !isSpent(id));
    expect(unwanted, story.join(', ')).toEqual([]);
    const observe = async () => {
      const { instances, emergencyStop } = await world.call('list');
      const activities = instances.map(({ instanceId, activity }) => [instanceId, activity]);
      return { activities, processes: await machine.instances(), stopStands: emergencyStop !== undefined };
    };
    await expect.poll(observe, { timeout: 60_000, message: story.join(', ') }).toEqual({
      activities: all.hierarchies.map((one) => [one.id, runs(all, one) ? 'idle' : 'paused']),
      processes: running.toSorted(),
      stopStands: all.stopStands,
    });
  }

  for (let step = 0; step < STEPS; step++) {
    if (all.hierarchies.length < 2 && !all.isKeptOff) all.hierarchies.push(await newHierarchy(world));
    const [name, one, force] = [random.pick(deck), random.pick(all.hierarchies), random.below(2) === 0];
    const crashAfterMs = random.below(4) === 0 ? random.below(150) : undefined;
    story.push(`${name} ${one.id}${crashAfterMs === undefined ? '' : ` (crash after ${crashAfterMs} ms)`}`);
    const { pid } = await world.call('hub_status');
    const crash = crashAfterMs !== undefined && setTimeout(crashAfterMs).then(() => process.kill(pid, 'SIGKILL'));
    await Promise.all([commands[name](world, all, one, force), crash]).catch((error) => {
      throw new Error(`${story.join(', ')}: ${error.message}`, { cause: error });
    });
    await expectModelToHold();
  }

  await killHub(world);
  await commands.resumeAll(world, all);
  for (const one of all.hierarchies) {
    for (const name of ['raiseBudget', 'resume']) await commands[name](world, all, one);
    await world.settle(one.id);
    expect(world.model.heard(one.id).match(/Note <\d+>\./g) ?? [], story.join(', ')).toEqual(one.sent);
  }
  await expectModelToHold();
});
