import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { newWorld, occurrences } from '../../world/fixture.ts';
import { eventually } from '../../world/world.ts';
import { soon, whileAway } from './clock.ts';

let world;
beforeEach(async () => {
  world = await newWorld({ light: true });
});

const json = async (args, options = {}) => JSON.parse((await world.cli([...args, '--json'], options)).stdout);
const entry = async (scheduleId, waitSeconds = 0) =>
  (await world.call('schedule_list', { scheduleId, waitSeconds })).schedules[0];

describe('continue', () => {
  test("has the original's exit codes", async () => {
    const codeOf = async (...args) => (await world.cli(['continue', ...args])).exitCode;
    expect(await world.cli(['continue', '2:30'])).toMatchObject({
      exitCode: 2,
      stderr: 'error: "2:30" is ambiguous.\nSay 2:30am or 2:30pm.',
    });
    expect(await Promise.all([codeOf(), codeOf('+5m', '-m', ' '), codeOf('+5m', '-n'), codeOf('--help')])).toEqual([
      1, 1, 3, 0,
    ]);
  });

  test("shows a dry run in the client's zone, and stores nothing", async () => {
    await world.spawn({ name: 'first' });
    const shown = await json(['continue', '09:45', '--dry-run'], { env: { TZ: 'Asia/Kolkata' } });
    expect(shown).toMatchObject({
      scheduleId: null,
      text: 'Plz continue',
      targets: ['exec_1'],
      timeZone: 'Asia/Kolkata',
    });
    expect(shown.at).toMatch(/T04:15:00.000Z$/);
    expect(await json(['schedule', 'ls', '--all'])).toEqual([]);
  });

  test('fires once after the hub is killed, and wakes a paused target', async () => {
    await world.spawn({ name: 'first' });
    await world.call('pause', { instanceId: 'first' });
    const { pid } = await json(['hub', 'status']);
    const { scheduleId } = await soon((time) => json(['continue', time, '--to', 'first', '-m', 'Wake up']));
    process.kill(pid, 'SIGKILL');
    expect(await entry(scheduleId, 60)).toMatchObject({
      status: 'fired',
      lastFiring: { results: [{ target: 'exec_1' }] },
    });
    await world.model.untilHeard('exec_1', 'Wake up');

    // A hub that died just after sending knows only that the firing began.
    await whileAway(world, scheduleId, { status: 'firing', lastFiring: undefined });
    expect(await entry(scheduleId, 60)).toMatchObject({ status: 'fired' });
    await world.settle('exec_1');
    expect(occurrences(world.model.heard('exec_1'), 'Wake up')).toBe(1);
  });

  test('by cron fires once for all the days missed, to those there by then, until it is cancelled', async () => {
    await world.spawn();
    const cron = `0 ${(new Date().getUTCHours() + 12) % 24} * * *`;
    const { scheduleId, at } = await json(['continue', '--cron', cron, '--time-zone', 'UTC']);
    await world.spawn();
    await whileAway(world, scheduleId, { at: Date.parse(at) - 5 * 86_400_000 });
    await eventually(async () => (await entry(scheduleId)).lastFiring);
    await world.settle('exec_1', 'exec_2');
    expect(['exec_1', 'exec_2'].map((id) => occurrences(world.model.heard(id), 'Plz continue'))).toEqual([1, 1]);
    expect(await entry(scheduleId)).toMatchObject({ status: 'pending', at });
    expect((await world.cli(['schedule', 'ls'])).stdout).toContain('ago: exec_');

    await world.cli(['schedule', 'cancel', scheduleId]);
    expect(await entry(scheduleId)).toMatchObject({ status: 'cancelled', at: null });
    expect(await world.refusal('schedule_cancel', { scheduleId: 'sch_99' })).toMatchObject({ code: 'not_found' });
  });

  test('--wait is cancelled by a signal', async () => {
    await world.spawn();
    const pending = async () => (await world.call('schedule_list')).schedules[0]?.scheduleId;
    const cancelled = world.cli(['continue', '+1h', '--wait']);
    await new Promise((resolve) => cancelled.stdout.once('data', resolve));
    cancelled.kill('SIGTERM');
    expect(await cancelled).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('is cancelled') });
    expect(await pending()).toBeUndefined();
  });

  test('by cron piles up nothing for a target that cannot read, and ends when that is gone', async () => {
    await world.spawn({ task: 'Use some tokens.' });
    await world.settle('exec_1');
    const { scheduleId } = await world.call('schedule_create', { cron: '0 0 1 1 *', to: 'exec_1' });
    await world.call('budget', { instanceId: 'exec_1', tokens: 1 });
    await world.untilActivity('exec_1', 'paused');
    for (const outcome of ['held', 'skipped']) {
      await whileAway(world, scheduleId, { at: Date.now() });
      await eventually(async () => (await entry(scheduleId)).lastFiring?.results[0].outcome === outcome);
    }
    expect(await world.instance('exec_1')).toMatchObject({ activity: 'paused', unreadMessages: 1 });
    await world.clear();
    await whileAway(world, scheduleId, { at: Date.now() });
    expect(await entry(scheduleId, 60)).toMatchObject({ status: 'failed', lastFiring: { success: false } });
  });
});

describe('continue --all-tmux', () => {
  /** A tmux server of the user's own. Each session runs `program`. */
  async function userTmux(name, program, ...sessions) {
    const folder = world.folder(name).write({ '.keep': '' }).path;
    const env = { ...world.env, TMUX_TMPDIR: folder };
    const tmux = (...args) => execa('tmux', ['-f', '/dev/null', ...args], { env, cwd: folder, extendEnv: false });
    onTestFinished(async () => void (await tmux('kill-server').catch(() => {})));
    for (const session of sessions) await tmux('new-session', '-d', '-s', session, program(session));
    return { folder, env, tmux };
  }

  test("types the text as it is into every session of the user's server, once", async () => {
    const { folder, env, tmux } = await userTmux('own', (session) => `cat > '${session}'`, 'one', 'two words');
    await tmux('new-session', '-d', '-s', 'view', '-t', 'one');
    await tmux('copy-mode', '-t', 'one:');
    expect(await world.cli(['continue', '+5m'], { env })).toMatchObject({ exitCode: 3 });

    const text = '-t "$(x)" #{pane_id} Enter;';
    const { lastFiring } = await soon((time) => json(['continue', time, '--all-tmux', '--wait', '-m', text], { env }));
    expect(lastFiring.results).toEqual([
      { target: 'tmux:one', outcome: 'delivered' },
      { target: 'tmux:two words', outcome: 'delivered' },
    ]);
    for (const file of ['one', 'two words'])
      expect(await eventually(() => readFileSync(join(folder, file), 'utf8'))).toBe(`${text}\n`);
  });

  test('--wait exits with 5 if no session is left when it fires', async () => {
    const { env, tmux } = await userTmux('gone', () => 'cat', 'brief');
    for (let leadMs = 1500; ; leadMs *= 2) {
      const due = Date.now() + leadMs;
      const waiting = world.cli(['continue', new Date(due).toISOString(), '--all-tmux', '--wait'], { env });
      await Promise.race([waiting, new Promise((resolve) => waiting.stdout.once('data', resolve))]);
      await tmux('kill-session');
      const wasInTime = Date.now() < due;
      const result = await waiting;
      if (wasInTime) return expect(result).toMatchObject({ exitCode: 5, stdout: expect.stringContaining('nobody') });
      await tmux('new-session', '-d', 'cat');
    }
  });
});
