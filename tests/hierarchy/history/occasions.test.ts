import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasTmux } from '../../bed/components.ts';
import { newWorld } from '../../world/fixture.ts';
import { say, usageLimit } from '../../world/model.ts';
import { eventually } from '../../world/world.ts';

const variables = {
  ANTHROPIC_API_KEY: undefined,
  CLAUDE_CODE_OAUTH_TOKEN: 'sk-ant-oat01-made-up-0123456789',
  CLAUDE_CODE_MAX_RETRIES: '0',
  TMUX_CLAUDE_NOTIFY_COMMAND: 'echo "$TMUX_CLAUDE_EVENT_OCCASION|$TMUX_CLAUDE_EVENT_TEXT" >> told',
};

describe.skipIf(!hasTmux)('the operator is told', () => {
  let world;
  async function start(options = {}) {
    world = await newWorld({ variables, ...options });
    world.repository.write({ 'tmux-claude.yaml': 'restarts: 0\nstallSeconds: 2\n' });
    await world.spawn();
  }

  const lines = () => (existsSync(join(world.home.path, 'told')) ? world.home.read('told').split('\n') : []);
  const told = (pattern) => eventually(() => lines().some((line) => pattern.test(line)), String(pattern));
  const go = () => world.call('send', { instanceId: 'exec_1', text: 'Go.' });

  test('of a root that stalls, and then of work that cannot be saved until it can', async () => {
    await start({ light: true });
    const turn = world.model.hold('exec_1', say('Back.'));
    const { storeId } = await world.call('hub_status');
    const lock = `.git/refs/tmux-claude/${storeId}/exec_1.lock`;
    world.repository.write({ [lock]: '' });
    await world.sh('exec_1', 'git commit -q --allow-empty -m Work');
    await go();
    await told(/^needs_input\|exec_1 needs input: exec_1 is stalled/);
    turn.release();
    await told(/^needs_input\|exec_1 has settled, but its work is not on the host/);
    expect(lines().filter((line) => line.startsWith('finished'))).toEqual([]);
    rmSync(join(world.repository.path, lock));
  });

  test('of a limit of days, of a root that stays dead, and of a budget', async () => {
    await start();
    world.model.plan('exec_1', usageLimit(Date.now() + 3 * 86_400_000));
    await go();
    await told(/^needs_input\|exec_1 needs input: exec_1 is limited/);
    process.kill(Number(await world.pidOf('exec_1')), 'SIGKILL');
    await told(/^failed\|exec_1 has failed: exec_1 is dead/);
    await world.call('budget', { instanceId: 'exec_1', maxTime: 1 });
    await told(/^warning\|exec_1 has used/);
    await told(/^needs_input\|.*budget is spent/);
  });

  test("of a workflow's end after its hierarchy is gone, and not of the stage before", async () => {
    world = await newWorld({ variables, light: true });
    const gate = join(world.root, 'gate');
    const script = { action: 'run_script', script: `until [ -e ${gate} ]; do sleep 0.1; done` };
    const stages = [{ id: 'one', prompt: 'Go.', instance_role: 'executive', on_success: [script] }];
    world.repository.write({ 'flow.yaml': JSON.stringify({ name: 'flow', stages }) });
    const running = world.cli(['workflow', 'run', 'flow.yaml']);
    const stageOver = { cursor: 0, hierarchyId: 'exec_1', types: ['hierarchy.finished'] };
    await eventually(async () => (await world.call('events', stageOver)).events.length > 0);
    writeFileSync(gate, '');
    expect(await running).toMatchObject({ exitCode: 0 });
    await told(/^finished\|The workflow flow/);
    expect(lines()).toEqual([expect.any(String), '']);
    await eventually(() => readdirSync(join(world.root, 'state', 'notify')).length === 0);
  });
});
