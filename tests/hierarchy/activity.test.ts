import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasTmux } from '../bed/components.ts';
import { newWorld, occurrences } from '../world/fixture.ts';
import { apiError, bash, question, say } from '../world/model.ts';
import { eventually } from '../world/world.ts';

const exec = { instanceId: 'exec_1' };
const waitFor = (world, timeoutSeconds = 60) => world.call('wait', { instanceIds: ['exec_1'], timeoutSeconds });

async function inMidTurn(variables = {}) {
  const world = await newWorld({ variables });
  const turn = world.model.hold('exec_1');
  await world.spawn({ task: 'The first task.' });
  await turn.reached;
  return { world, turn };
}

describe.skipIf(!hasTmux)('activity', () => {
  test('stays busy while the screen stands still for 5 s', async () => {
    const world = await newWorld();
    world.home.write({ '.claude/settings.json': '{"prefersReducedMotion":true}' });
    const turn = world.model.hold('exec_1');
    await world.spawn({ task: 'Think.' });
    await turn.reached;
    expect(await waitFor(world, 5)).toMatchObject({ reason: 'timeout', instances: [{ activity: 'busy' }] });
    turn.release();
    expect(await waitFor(world)).toMatchObject({ reason: 'settled', instances: [{ lastMessage: 'released' }] });
  });

  test('leaves busy when a person presses Esc, which fires no hook', async () => {
    const { world } = await inMidTurn();
    await world.tmux('exec_1', 'send-keys -t claude_exec_1: Escape');
    expect(await waitFor(world)).toMatchObject({ reason: 'settled', instances: [{ activity: 'idle' }] });
  });

  test('an interrupt ends the turn and keeps its prompt in the conversation, once', async () => {
    const { world } = await inMidTurn();
    expect(await world.call('interrupt', exec)).toMatchObject({ activity: 'idle' });
    expect(await world.call('interrupt', exec)).toMatchObject({ activity: 'idle' });
    await world.call('send', { ...exec, text: 'The second task.' });
    await world.settle('exec_1');
    expect(world.model.heard('exec_1').match(/The \w+ task\./g)).toEqual(['The first task.', 'The second task.']);
  });

  test('an interrupt loses no queued message', async () => {
    const { world } = await inMidTurn();
    await world.call('send', { ...exec, text: 'The second task.' });
    await world.call('interrupt', exec);
    await world.settle('exec_1');
    expect(world.model.heard('exec_1').match(/The \w+ task\./g)).toEqual(['The first task.', 'The second task.']);
  });

  test('is not settled while a background task runs', async () => {
    const world = await newWorld();
    world.model.plan(
      'exec_1',
      bash('until [ -e go ]; do sleep 0.1; done', { run_in_background: true }),
      say('Started.'),
      say('It has ended.'),
    );
    await world.spawn({ task: 'Run it.' });
    await eventually(async () => (await waitFor(world, 0)).instances[0].lastMessage === 'Started.');
    expect(await waitFor(world, 1)).toMatchObject({
      reason: 'timeout',
      instances: [{ activity: 'idle', settled: false }],
    });
    await world.sh('exec_1', 'touch go');
    expect(await waitFor(world)).toMatchObject({ reason: 'settled', instances: [{ lastMessage: 'It has ended.' }] });
  });

  test('is not settled while a subagent runs', async () => {
    const world = await newWorld();
    const subagent = world.model.hold('subagent');
    world.model.plan(
      'exec_1',
      { tool: 'Agent', input: { description: 'Look', prompt: 'Look around.' } },
      say('Started.'),
      say('It has reported.'),
    );
    await world.spawn({ task: 'Delegate.' });
    await subagent.reached;
    expect((await waitFor(world, 2)).reason).toBe('timeout');
    subagent.release();
    expect(await waitFor(world)).toMatchObject({ reason: 'settled', instances: [{ lastMessage: 'It has reported.' }] });
  });

  test.each([
    ['limited', apiError(429, 'rate_limit_error', 'Slow down', { 'retry-after': '3600' })],
    ['failed', apiError(400, 'invalid_request_error', 'Your credit balance is too low')],
  ])('is %s after an API error, until the next turn', async (activity, error) => {
    const world = await newWorld();
    world.model.plan('exec_1', error);
    await world.spawn({ task: 'Try.' });
    expect(await waitFor(world)).toMatchObject({
      reason: 'attention',
      attention: [{ activity, reason: expect.stringMatching(/rate_limit|billing_error/) }],
    });
    await world.call('send', { ...exec, text: 'Go on.' });
    expect((await waitFor(world)).reason).toBe('settled');
  });

  test('a permission dialog is described, and `allow` grants it', async () => {
    const world = await newWorld();
    world.model.plan('exec_1', bash('touch approved'));
    const { projectPath } = await world.spawn({ task: 'Touch it.' });
    expect((await waitFor(world)).reason).toBe('attention');
    await eventually(
      async () => (await world.instance('exec_1')).reason === 'It asks permission for Bash: touch approved',
    );
    expect((await world.refusal('answer', { ...exec, choice: 'perhaps' })).next).toContain('1. Yes');

    expect((await world.call('answer', { ...exec, choice: 'allow' })).activity).not.toBe('waiting');
    await world.settle('exec_1');
    expect(existsSync(join(projectPath, 'approved'))).toBe(true);
    expect((await world.refusal('answer', { ...exec, choice: 'allow' })).code).toBe('wrong_state');
  });

  test('a dialog of several questions is answered page by page', async () => {
    const world = await newWorld();
    const [colour] = question('Which colour?', 'Red', 'Blue').input.questions;
    const [sizes] = question('Which sizes?', 'Big', 'Medium', 'Small').input.questions;
    const questions = [colour, { ...sizes, header: 'Sizes', multiSelect: true }];
    const answered = world.model.resultOf('exec_1', { tool: 'AskUserQuestion', input: { questions } });
    await world.spawn({ task: 'Ask.' });
    await world.untilActivity('exec_1', 'waiting');
    expect((await world.call('answer', { ...exec, choice: 2 })).activity).toBe('waiting');
    expect((await world.call('answer', { ...exec, choice: 'big, 3' })).activity).toBe('waiting');
    await world.call('answer', { ...exec, choice: 'Submit answers' });
    expect(await answered).toMatch(/Blue.*Big, Small/s);
  });
});

describe.skipIf(!hasTmux)('restart', () => {
  test('resumes the own conversation after a crash, and types only the unconsumed again', async () => {
    const { world } = await inMidTurn({ TMUX_CLAUDE_RESTARTS: '0' });
    await world.spawn({ role: 'manager', parentId: 'exec_1', workspaceMode: 'shared' });
    await eventually(async () => (await world.instance('exec_1')).unreadMessages === 0);
    await world.call('send', { ...exec, text: 'The second task.' });
    expect(await world.call('restart', exec)).toEqual({ ...exec, status: 'already_running' });

    process.kill(Number(await world.pidOf('exec_1')), 'SIGKILL');
    expect(await waitFor(world)).toMatchObject({
      reason: 'attention',
      attention: [{ activity: 'dead', reason: expect.stringContaining('signal') }],
    });
    expect((await world.call('send', { ...exec, text: 'The third task.' })).delivery).toBe('held');
    expect(await world.call('restart', exec)).toEqual({ ...exec, status: 'restarted' });
    await world.settle('exec_1');
    expect(world.model.heard('exec_1').match(/The \w+ task\./g)).toEqual([
      'The first task.',
      'The second task.',
      'The third task.',
    ]);
  });

  test('works by force for one that was never prompted, and follows /clear', async () => {
    const world = await newWorld();
    await world.spawn();
    const pid = await world.pidOf('exec_1');
    expect((await world.call('restart', { ...exec, force: true })).status).toBe('restarted');
    expect(await world.pidOf('exec_1')).not.toBe(pid);
    const tell = async (text) => {
      await world.call('send', { ...exec, text });
      await world.settle('exec_1');
    };

    await tell('Before clearing.');
    await world.tmux(
      'exec_1',
      'set-buffer "/clear " \\; paste-buffer -p -t claude_exec_1: \\; send-keys -t claude_exec_1: Enter',
    );
    await eventually(
      async () => !(await world.call('read', { ...exec, source: 'transcript' })).output.includes('Before clearing.'),
    );
    await tell('After clearing.');
    await world.call('restart', { ...exec, force: true });
    await tell('After restarting.');
    expect(occurrences(world.model.heard('exec_1'), 'Before clearing.')).toBe(0);
    expect(occurrences(world.model.heard('exec_1'), 'After clearing.')).toBe(1);
  });
});
