import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasTmux } from '../../bed/components.ts';
import { occurrences, sharedWorld } from '../../world/fixture.ts';
import { apiError, bash, question, say } from '../../world/model.ts';
import { eventually } from '../../world/world.ts';

const nextWorld = sharedWorld();
let id;
const waitFor = (world, timeoutSeconds = 60) => world.call('wait', { instanceIds: [id], timeoutSeconds });
const tell = (world, text) => world.call('send', { instanceId: id, text });

async function start(prepare = () => {}) {
  const world = await nextWorld();
  prepare(world);
  id = (await world.spawn()).instanceId;
  return world;
}

async function inMidTurn(prepare = undefined) {
  const world = await start(prepare);
  const turn = world.model.hold(id);
  await tell(world, 'The first task.');
  await turn.reached;
  return { world, turn };
}

describe.skipIf(!hasTmux)('activity', () => {
  test('stays busy while the screen stands still for 5 s', async () => {
    const { world, turn } = await inMidTurn(({ home }) =>
      home.write({ '.claude/settings.json': '{"prefersReducedMotion":true}' }),
    );
    expect(await waitFor(world, 5)).toMatchObject({ reason: 'timeout', instances: [{ activity: 'busy' }] });
    turn.release();
    expect(await waitFor(world)).toMatchObject({ reason: 'settled', instances: [{ lastMessage: 'released' }] });
  });

  test('leaves busy when a person presses Esc, which fires no hook', async () => {
    const { world } = await inMidTurn();
    await world.tmux(id, `send-keys -t claude_${id}: Escape`);
    expect(await waitFor(world)).toMatchObject({ reason: 'settled', instances: [{ activity: 'idle' }] });
  });

  test('an interrupt ends the turn and keeps its prompt in the conversation, once', async () => {
    const { world } = await inMidTurn();
    expect(await world.call('interrupt', { instanceId: id })).toMatchObject({ activity: 'idle' });
    expect(await world.call('interrupt', { instanceId: id })).toMatchObject({ activity: 'idle' });
    await tell(world, 'The second task.');
    await world.settle(id);
    expect(world.model.heard(id).match(/The \w+ task\./g)).toEqual(['The first task.', 'The second task.']);
  });

  test('an interrupt loses no queued message', async () => {
    const { world } = await inMidTurn();
    await tell(world, 'The second task.');
    await world.call('interrupt', { instanceId: id });
    await world.settle(id);
    expect(world.model.heard(id).match(/The \w+ task\./g)).toEqual(['The first task.', 'The second task.']);
  });

  test('is not settled while a background task runs', async () => {
    const world = await start();
    world.model.plan(
      id,
      bash('until [ -e go ]; do sleep 0.1; done', { run_in_background: true }),
      say('Started.'),
      say('It has ended.'),
    );
    await tell(world, 'Run it.');
    await eventually(async () => (await waitFor(world, 0)).instances[0].lastMessage === 'Started.');
    expect(await waitFor(world, 1)).toMatchObject({
      reason: 'timeout',
      instances: [{ activity: 'idle', settled: false }],
    });
    await world.sh(id, 'touch go');
    expect(await waitFor(world)).toMatchObject({ reason: 'settled', instances: [{ lastMessage: 'It has ended.' }] });
  });

  test('is not settled while a subagent runs', async () => {
    const world = await start();
    const subagent = world.model.hold('subagent');
    world.model.plan(
      id,
      { tool: 'Agent', input: { description: 'Look', prompt: 'Look around.' } },
      say('Started.'),
      say('It has reported.'),
    );
    await tell(world, 'Delegate.');
    await subagent.reached;
    expect((await waitFor(world, 2)).reason).toBe('timeout');
    subagent.release();
    expect(await waitFor(world)).toMatchObject({ reason: 'settled', instances: [{ lastMessage: 'It has reported.' }] });
  });

  test.each([
    ['limited', apiError(429, 'rate_limit_error', 'Slow down', { 'retry-after': '3600' })],
    ['failed', apiError(400, 'invalid_request_error', 'Your credit balance is too low')],
  ])('is %s after an API error, until the next turn', async (activity, error) => {
    const world = await start();
    world.model.plan(id, error);
    await tell(world, 'Try.');
    expect(await waitFor(world)).toMatchObject({
      reason: 'attention',
      attention: [{ activity, reason: expect.stringMatching(/rate_limit|billing_error/) }],
    });
    await tell(world, 'Go on.');
    expect((await waitFor(world)).reason).toBe('settled');
  });

  test('a permission dialog is described, and `allow` grants it', async () => {
    const world = await start();
    world.model.plan(id, bash('touch approved'));
    await tell(world, 'Touch it.');
    const { projectPath } = await world.instance(id);
    expect((await waitFor(world)).reason).toBe('attention');
    await eventually(async () => (await world.instance(id)).reason === 'It asks permission for Bash: touch approved');
    expect((await world.refusal('answer', { instanceId: id, choice: 'perhaps' })).next).toContain('1. Yes');

    expect((await world.call('answer', { instanceId: id, choice: 'allow' })).activity).not.toBe('waiting');
    await world.settle(id);
    expect(existsSync(join(projectPath, 'approved'))).toBe(true);
    expect((await world.refusal('answer', { instanceId: id, choice: 'allow' })).code).toBe('wrong_state');
  });

  test('a dialog of several questions is answered page by page', async () => {
    const world = await start();
    const [colour] = question('Which colour?', 'Red', 'Blue').input.questions;
    const [sizes] = question('Which sizes?', 'Big', 'Medium', 'Small').input.questions;
    const questions = [colour, { ...sizes, header: 'Sizes', multiSelect: true }];
    const answered = world.model.resultOf(id, { tool: 'AskUserQuestion', input: { questions } });
    await tell(world, 'Ask.');
    await world.untilActivity(id, 'waiting');
    expect((await world.call('answer', { instanceId: id, choice: 2 })).activity).toBe('waiting');
    expect((await world.call('answer', { instanceId: id, choice: 'big, 3' })).activity).toBe('waiting');
    await world.call('answer', { instanceId: id, choice: 'Submit answers' });
    expect(await answered).toMatch(/Blue.*Big, Small/s);
  });
});

describe.skipIf(!hasTmux)('restart', () => {
  test('resumes the own conversation after a crash, and types only the unconsumed again', async () => {
    const { world } = await inMidTurn(({ folder }) => folder('state').write({ 'config.yaml': 'restarts: 0' }));
    await world.spawn({ role: 'manager', parentId: id, workspaceMode: 'shared' });
    await eventually(async () => (await world.instance(id)).unreadMessages === 0);
    await tell(world, 'The second task.');
    expect(await world.call('restart', { instanceId: id })).toEqual({ instanceId: id, status: 'already_running' });

    process.kill(Number(await world.pidOf(id)), 'SIGKILL');
    expect(await waitFor(world)).toMatchObject({
      reason: 'attention',
      attention: [{ activity: 'dead', reason: expect.stringContaining('signal') }],
    });
    expect((await tell(world, 'The third task.')).delivery).toBe('held');
    expect(await world.call('restart', { instanceId: id })).toEqual({ instanceId: id, status: 'restarted' });
    await world.settle(id);
    expect(world.model.heard(id).match(/The \w+ task\./g)).toEqual([
      'The first task.',
      'The second task.',
      'The third task.',
    ]);
  });

  test('works by force for one that was never prompted, and follows /clear', async () => {
    const world = await start();
    const pid = await world.pidOf(id);
    expect((await world.call('restart', { instanceId: id, force: true })).status).toBe('restarted');
    expect(await world.pidOf(id)).not.toBe(pid);
    const converse = async (text) => {
      await tell(world, text);
      await world.settle(id);
    };

    await converse('Before clearing.');
    await world.tmux(
      id,
      `set-buffer "/clear " \\; paste-buffer -p -t claude_${id}: \\; send-keys -t claude_${id}: Enter`,
    );
    await eventually(
      async () =>
        !(await world.call('read', { instanceId: id, source: 'transcript' })).output.includes('Before clearing.'),
    );
    await converse('After clearing.');
    await world.call('restart', { instanceId: id, force: true });
    await converse('After restarting.');
    expect(occurrences(world.model.heard(id), 'Before clearing.')).toBe(0);
    expect(occurrences(world.model.heard(id), 'After clearing.')).toBe(1);
  });
});
