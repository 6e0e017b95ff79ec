import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { sharedWorld } from '../../world/fixture.ts';
import { bash, say } from '../../world/model.ts';
import { eventually } from '../../world/world.ts';

// A subagent's end can start a further turn, or join a running one. So only planned replies have tokens.
const script = () => costing(say('ok'), 0);
const [realWorld, lightWorld] = [sharedWorld({ script }), sharedWorld({ script, light: true })];
let world;

const costing = (reply, input_tokens, output_tokens = 0) => ({ ...reply, usage: { input_tokens, output_tokens } });
const tokensOf = async (instanceId) => (await world.call('usage', { instanceId })).total.totalTokens;
const configure = (text) => writeFileSync(join(world.env.TMUX_CLAUDE_HOME, 'config.yaml'), text);

async function turn(instanceId, ...replies) {
  world.model.plan(instanceId, ...replies);
  await world.call('send', { instanceId, text: 'Go.' });
  await world.settle(instanceId);
}

describe('usage', () => {
  test('counts each reply once: of subagents, across a resumed session and a new relay, and after the end', async () => {
    world = await realWorld();
    const { instanceId: root } = await world.spawn({ name: 'counted' });
    const subagent = { tool: 'Agent', input: { description: 'Look', prompt: 'Look.' } };
    const cached = {
      ...{ input_tokens: 1000, output_tokens: 2000, cache_read_input_tokens: 10_000 },
      ...{ cache_creation_input_tokens: 300, cache_creation: { ephemeral_1h_input_tokens: 100 } },
    };
    world.model.plan('subagent', costing(bash('true'), 10), costing(say('seen'), 20));
    await turn(root, costing(subagent, 40), { ...say('done'), usage: cached });
    await world.call('restart', { instanceId: root, force: true });
    // The shell's parent is the relay.
    await world.sh(root, 'kill -9 $PPID').catch(() => {});
    await world.untilActivity(root, 'idle');
    await turn(root, costing(say('again'), 80));

    const { instanceId: child } = await world.spawn({ role: 'manager', parentId: root });
    world.model.plan(root, costing(say('heard'), 160));
    await turn(child, costing(say('mine'), 320, 5));
    await world.settle(root);
    await world.call('terminate', { instanceId: child });
    expect((await world.call('usage', { instanceId: child })).instances).toMatchObject([
      { instanceId: child, terminated: true, replies: 1, totalTokens: 325 },
    ]);
    await world.call('down', { instanceId: root });

    const { hierarchies, instances } = await world.call('usage', { instanceId: 'counted' });
    expect(instances.map(({ instanceId, replies }) => [instanceId, replies])).toEqual([
      [root, 6],
      [child, 1],
    ]);
    expect(hierarchies).toMatchObject([
      {
        ...{ hierarchyId: root, ended: expect.any(String), inputTokens: 1630, outputTokens: 2005 },
        ...{ cacheWriteTokens: 300, cacheReadTokens: 10_000, totalTokens: 13_935 },
        costUsd: (1630 * 4 + 2005 * 20 + 200 * 5 + 100 * 8 + 10_000 * 0.2) / 1e6,
      },
    ]);
    expect((await world.cli(['usage'])).stdout).toMatch(
      /\(counted\) +1,630 +2,005 +300 +10,000 +13,935 +\$0\.0504 .* in local, ended/,
    );
    expect(await world.refusal('usage', { instanceId: 'exec_99' })).toMatchObject({ code: 'not_found' });
  });

  test('says that an unknown model is unpriced, until the user gives its price', async () => {
    world = await realWorld();
    const { instanceId } = await world.spawn({ model: 'house-model' });
    await turn(instanceId, costing(say('ok'), 1000, 100));
    await eventually(() => tokensOf(instanceId));
    const { stdout, stderr } = await world.cli(['usage', instanceId]);
    expect(stdout).toMatch(/1,100 +unpriced/);
    expect(stderr).toContain('house-model is unpriced');

    configure('prices:\n  house-model: {input: 1000, output: 5000}\n');
    expect((await world.call('usage', { instanceId })).total).toMatchObject({ costUsd: 1.5, unpricedModels: [] });
    configure('');
    const workDir = world.folder('cheap').write({ 'tmux-claude.yaml': 'prices:\n  x: {input: 0, output: 0}\n' }).path;
    expect((await world.refusal('spawn', { role: 'executive', context: '', workDir })).message).toContain('a budget');
  });
});

describe('a budget', () => {
  test('warns at 80%, pauses at 100% with the work kept, and goes on when it is raised', async () => {
    world = await realWorld();
    const { instanceId: id } = JSON.parse((await world.cli(['up', '--budget-tokens', '1k', '--json'])).stdout);
    await turn(
      id,
      costing(bash('echo a > a && git add a && git commit -qm A && echo b > b'), 700),
      costing(say('ok'), 100),
    );
    await eventually(async () => (await tokensOf(id)) === 800);
    expect((await world.cli(['wait', id])).stderr).toContain(`${id} has passed 80% of its budget of 1,000 tokens`);

    world.model.plan(id, costing(bash('sleep 600'), 200));
    await world.call('send', { instanceId: id, text: 'More.' });
    await world.untilActivity(id, 'paused');
    expect((await world.instance(id)).reason).toContain('1,000 of 1,000 tokens');
    expect(await world.call('send', { instanceId: id, text: 'Kept for later.' })).toMatchObject({ delivery: 'held' });
    expect(await world.refusal('resume', { instanceId: id })).toMatchObject({ code: 'wrong_state' });
    expect((await world.cli(['budget', id, '--usd', '5'])).stdout).toContain('It is spent');

    expect((await world.cli(['budget', id, '--tokens', '2M'])).stdout).toContain(`Resumed ${id}.`);
    await world.model.untilHeard(id, 'Kept for later.');
    expect(world.model.heard(id)).toContain('More.');
    expect(await world.sh(id, 'git log -1 --format=%s && cat b')).toBe('A\nb');
  });

  test('in dollars charges an unpriced model at the highest price', async () => {
    world = await lightWorld();
    const { instanceId } = await world.spawn({ model: 'house-model', budgetUsd: 0.07 });
    world.model.plan(instanceId, costing(say('ok'), 0, 1000));
    await world.call('send', { instanceId, text: 'Go.' });
    await world.untilActivity(instanceId, 'paused');
    expect((await world.instance(instanceId)).reason).toContain('$0.0750 of $0.0700 (with an unpriced model');
  });

  test('of time pauses with no event to prompt it, and does not count the pause', async () => {
    world = await lightWorld();
    const { instanceId } = await world.spawn({ maxTime: '1h' });
    const spent = async () => (await world.call('budget', { instanceId })).budget[0].spent;
    await world.call('budget', { instanceId, maxTime: (await spent()) + 1 });
    await world.untilActivity(instanceId, 'paused');
    expect(await spent()).toBe(await spent());
    expect(await world.call('budget', { instanceId, maxTime: null })).toMatchObject({
      budget: [],
      resumed: [instanceId],
    });
  });

  test.each(['before', 'after'])('that is raised leaves a hold that came %s its pause', async (when) => {
    world = await lightWorld();
    const { instanceId } = await world.spawn();
    const hold = () => world.call('pause', { instanceId, hold: true });
    const pausedBy = async () => (await world.instance(instanceId)).pausedBy;
    await turn(instanceId, costing(say('ok'), 100));
    if (when === 'before') await hold();
    await world.call('budget', { instanceId, tokens: 50 });
    await eventually(async () => (await pausedBy()) === 'budget');
    if (when === 'after') await hold();

    const { stdout } = await world.cli(['budget', instanceId, '--tokens', 'none']);
    expect(stdout).toContain(`It is on hold, and waits for: tmux-claude resume ${instanceId}`);
    expect(await pausedBy()).toBe('operator');
    expect(await world.call('send', { instanceId, text: 'Later.' })).toMatchObject({ delivery: 'held' });
    expect(await world.call('resume', { instanceId })).toMatchObject({ resumed: [instanceId] });
    await world.model.untilHeard(instanceId, 'Later.');
  });

  test('that makes no sense is refused before anything starts', async () => {
    world = await lightWorld();
    expect(await world.cli(['up', '--budget-tokens', '0'])).toMatchObject({ exitCode: 2 });
    for (const bad of [{ maxTime: 'soon' }, { budgetUsd: -1 }, { budgetTokens: 1.5 }]) {
      const refusal = await world.refusal('spawn', { role: 'executive', context: '', workDir: '.', ...bad });
      expect(refusal).toMatchObject({
        code: 'invalid_argument',
        message: expect.stringContaining(Object.keys(bad)[0]),
      });
    }
  });
});
