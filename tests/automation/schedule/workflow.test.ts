import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hasCloud, newCloud, SLOW } from '../../environment/providers/gcp/fixture.ts';
import { newWorld } from '../../world/fixture.ts';
import { API_KEY, eventually } from '../../world/world.ts';
import { soon, whileAway } from './clock.ts';

const SECRET = 'made-up-passed-secret';
const workflowOf = (step) => JSON.stringify({ name: 'Nightly', workflow: [step] });
const entry = async (world, scheduleId, waitSeconds = 0) =>
  (await world.call('schedule_list', { scheduleId, waitSeconds })).schedules[0];

test("a repeating workflow runs with its client's secrets, which are never stored, and never beside itself", async () => {
  const asked = [];
  // The model never answers, so the run goes on.
  const world = await newWorld({ script: (conversation) => new Promise(() => asked.push(conversation)) });
  const state = world.env.TMUX_CLAUDE_HOME;
  const prompt = (text) => ({ 'nightly.yaml': workflowOf({ action: 'prompt', prompt: text }) });
  const args = ['schedule', 'workflow', 'nightly.yaml', '0 0 1 1 *', '--cron', '--pass-env', 'TOKEN', '--json'];
  const schedule = async () => JSON.parse((await world.cli(args, { env: { TOKEN: SECRET } })).stdout);
  world.repository.write({ 'nightly.yaml': workflowOf({ action: 'no_such_action' }) });
  expect(await schedule()).toMatchObject({ success: false });

  world.repository.write(prompt('As scheduled.'));
  expect((await world.cli([...args, '--consent', 'mounts'], { env: { TOKEN: SECRET } })).stdout).toContain(
    'cannot keep `consent`',
  );
  const { scheduleId } = await schedule();
  world.repository.write(prompt('As changed later.'));
  expect(statSync(join(state, 'schedules', `${scheduleId}.json`)).mode & 0o777).toBe(0o600);

  await whileAway(world, scheduleId, { at: Date.now() });
  const { results } = await eventually(async () => (await entry(world, scheduleId)).lastFiring);
  expect(results).toMatchObject([{ outcome: 'started' }]);
  const { entries, headers } = await eventually(() => asked[0]);
  expect(JSON.stringify(entries)).toContain('As scheduled.');
  expect(headers['x-api-key']).toBe(API_KEY);

  await whileAway(world, scheduleId, { at: Date.now() });
  await eventually(async () => (await entry(world, scheduleId)).lastFiring.results[0].outcome === 'skipped');
  expect((await world.call('workflow_list')).runs).toMatchObject([{ runId: results[0].runId }]);

  for (const name of readdirSync(state).filter((file) => file.startsWith('store.db')))
    expect(readFileSync(join(state, name), 'latin1')).not.toMatch(new RegExp(`${SECRET}|${API_KEY}`));
  await world.call('schedule_cancel', { scheduleId });
  expect(readdirSync(join(state, 'schedules'))).toEqual([]);
  await world.call('workflow_cancel', { runId: results[0].runId });
});

test.skipIf(!hasCloud)(
  'a scheduled workflow starts a stopped VM, whose time is counted while it runs',
  SLOW,
  async () => {
    const { world } = await newCloud();
    await world.run('vm create dev');
    await world.run('vm stop dev');
    const vmTime = async () => (await world.call('usage')).vms[0];
    const stopped = await vmTime();

    world.repository.write({ 'who.yaml': workflowOf({ action: 'prompt', prompt: 'Good morning.' }) });
    const { scheduleId } = await soon(async (time) => {
      const args = ['schedule', 'workflow', 'who.yaml', time, '--env', 'dev', '--json'];
      return JSON.parse((await world.cli(args)).stdout);
    });
    const [{ runId }] = (await entry(world, scheduleId, 60)).lastFiring.results;
    expect(await world.cli(['workflow', 'status', runId, '--wait'])).toMatchObject({ exitCode: 0 });
    expect(world.guest('dev').status).toBe('RUNNING');

    const { seconds, costUsd } = await eventually(() => vmTime().then((now) => now.seconds > stopped.seconds && now));
    expect(costUsd).toBeCloseTo((seconds / 3600) * (await world.status('dev')).usdPerHour, 6);
    expect((await world.call('usage')).hierarchies).toMatchObject([{ replies: 1, vm: { name: 'dev' } }]);
  },
);
