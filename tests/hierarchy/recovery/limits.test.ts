import { describe, expect, test } from 'vitest';
import { hasTmux } from '../../bed/components.ts';
import { occurrences, sharedWorld } from '../../world/fixture.ts';
import { apiError, say, usageLimit } from '../../world/model.ts';
import { eventually } from '../../world/world.ts';

const token = (name) => `sk-ant-oat01-made-up-${name}-0123456789`;

describe.skipIf(!hasTmux)('limits and API errors', () => {
  const nextWorld = sharedWorld({ variables: { ANTHROPIC_API_KEY: undefined, CLAUDE_CODE_MAX_RETRIES: '0' } });
  let world;

  async function start(...steps) {
    world = await nextWorld();
    await world.call('login', { token: token('first') });
    const { instanceId: id } = await world.spawn();
    world.model.plan(id, ...steps);
    await world.call('send', { instanceId: id, text: 'The task.' });
    return id;
  }
  const waitFor = (id) => world.call('wait', { instanceIds: [id], timeoutSeconds: 60 });
  const goOns = (id) => occurrences(world.model.heard(id), 'Go on where you left off');

  test('an overloaded API is tried again, and nobody is troubled', async () => {
    const id = await start(apiError(500, 'api_error', 'Internal server error'), say('Done.'));
    expect(await waitFor(id)).toMatchObject({ reason: 'settled', instances: [{ lastMessage: 'Done.' }] });
    expect(goOns(id)).toBe(1);
    await world.call('down', { instanceId: id });
  });

  test('a limit of days needs attention, and a message gets past the menu that it opens', async () => {
    const resetsAt = Math.ceil(Date.now() / 1000 + 3 * 86_400) * 1000;
    const id = await start(usageLimit(resetsAt));
    expect((await waitFor(id)).attention).toMatchObject([
      { activity: 'limited', reason: expect.stringContaining('limit') },
    ]);
    expect((await world.instance(id)).resetsAt).toBe(new Date(resetsAt).toISOString());
    await eventually(async () => (await world.call('read', { instanceId: id })).output.includes('What do you want'));
    await world.call('send', { instanceId: id, text: 'Try now.' });
    await world.settle(id);
    expect([occurrences(world.model.heard(id), 'Try now.'), goOns(id)]).toEqual([1, 0]);
    await world.call('down', { instanceId: id });
  });

  test('a new login reaches a running hierarchy, whose work then goes on', async () => {
    const id = await start(apiError(400, 'invalid_request_error', 'Your credit balance is too low'), say('Done.'));
    expect((await waitFor(id)).attention).toMatchObject([{ activity: 'failed' }]);
    expect((await world.cli(['login', '--stdin'], { input: token('second') })).stdout).toContain(
      `earlier one in ${id}.`,
    );
    await world.model.untilHeard(id, 'go on where you left off');
    expect(world.model.seen(id).headers.authorization).toBe(`Bearer ${token('second')}`);
    await world.settle(id);

    const turn = world.model.hold(id);
    await world.call('send', { instanceId: id, text: 'More.' });
    await turn.reached;
    const { stdout } = await world.cli(['reauth', id], { env: { CLAUDE_CODE_OAUTH_TOKEN: token('third') } });
    expect(stdout).toContain('CLAUDE_CODE_OAUTH_TOKEN from your environment');
    turn.release();
    expect((await world.settle(id)).instances[0].lastMessage).toBe('released');
    await world.call('send', { instanceId: id, text: 'Last.' });
    await world.model.untilHeard(id, 'Last.');
    expect(world.model.seen(id).headers.authorization).toBe(`Bearer ${token('third')}`);
    expect(occurrences(world.model.heard(id), 'go on where you left off')).toBe(1);
  });
});
