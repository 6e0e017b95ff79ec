import { createHash, randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { occurrences, sharedWorld } from '../../world/fixture.ts';
import { bash, say, tool } from '../../world/model.ts';
import { openTerminal } from '../../world/terminal.ts';
import { eventually } from '../../world/world.ts';

/** What every provider must do. `create` gives the world a running environment named "box". */
export function conformance(create, { hasTerminals = true } = {}) {
  // For a first turn, which begins before the instance's id is known.
  const replies = [];
  const nextWorld = sharedWorld({ environment: 'box', script: () => replies.shift() ?? say('ok') });
  const start = async () => {
    const world = await nextWorld();
    replies.length = 0;
    await create(world, 'box');
    return world;
  };
  const status = async (world) =>
    (await world.call('env_list')).environments.find(({ name }) => name === 'box')?.status;

  test('passes 1 MB through a command, with its stderr and exit code', async () => {
    const world = await start();
    const input = randomBytes(1024 * 1024 + 1);
    const script = 'cat; echo complaint >&2; exit 7';
    const result = await world.cli(['env', 'exec', 'box', '--', 'sh', '-c', script], {
      input,
      encoding: 'buffer',
      stripFinalNewline: false,
    });
    const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');
    expect(digest(result.stdout)).toBe(digest(input));
    expect(Buffer.from(result.stderr).toString()).toBe('complaint\n');
    expect(result.exitCode).toBe(7);
  });

  test('keeps arguments as text, and names a program that is missing', async () => {
    const world = await start();
    const words = ['$(echo x)', '; exit 3', "it's", '-V', ''];
    const { stdout } = await world.call('env_exec', { name: 'box', command: ['printf', '[%s]', ...words] });
    expect(stdout).toBe(words.map((word) => `[${word}]`).join(''));
    expect(await world.refusal('env_exec', { name: 'box', command: ['no-such-program'] })).toMatchObject({
      code: 'missing_tool',
      message: expect.stringContaining('no-such-program'),
    });
  });

  test('runs an instance that calls the hub, and brings its commit to the host', async () => {
    const world = await start();
    replies.push(
      bash('echo made > made.txt && git add . && git commit -m Made'),
      tool('finish', { outcome: 'done', summary: 'Made it.' }),
      say('All done.'),
    );
    const { instanceId, environment } = await world.spawn({ task: 'Make it.' });
    expect([instanceId, environment]).toEqual([expect.stringMatching(/^exec_\d+$/), 'box']);
    expect((await world.settle(instanceId)).instances).toMatchObject([{ outcome: 'done', lastMessage: 'All done.' }]);
    expect(world.repository.git('show', `tmux-claude/${instanceId}:made.txt`)).toBe('made');

    const reads = await Promise.all(Array.from({ length: 30 }, () => world.call('read', { instanceId })));
    for (const { output } of reads) expect(output).toContain('All done.');
  });

  test('keeps files and conversations over a stop and a start', async () => {
    const world = await start();
    const { instanceId } = await world.spawn({ task: 'Remember the word heron.' });
    await world.settle(instanceId);
    await world.sh(instanceId, 'echo kept > uncommitted.txt');

    await world.call('env_stop', { name: 'box' });
    expect(await status(world)).toBe('stopped');
    expect(await world.instance(instanceId)).toMatchObject({ activity: 'paused', status: 'inactive' });
    expect(await world.call('send', { instanceId, text: 'Sent while stopped.' })).toMatchObject({
      delivery: 'held',
    });

    expect(await world.call('env_start', { name: 'box' })).toMatchObject({
      status: 'running',
      restarted: [instanceId],
    });
    await world.settle(instanceId);
    expect(await world.sh(instanceId, 'cat uncommitted.txt')).toBe('kept');
    expect(occurrences(world.model.heard(instanceId), 'Remember the word heron.')).toBe(1);
    expect(occurrences(world.model.heard(instanceId), 'Sent while stopped.')).toBe(1);
  });

  test('keeps instances running while the hub is away', async () => {
    const world = await start();
    const { instanceId } = await world.spawn({ task: 'First.' });
    await world.settle(instanceId);
    const pid = await world.pidOf(instanceId);
    await world.cli(['hub', 'stop']);

    await world.call('send', { instanceId, text: 'Second.' });
    await world.settle(instanceId);
    expect(await world.pidOf(instanceId)).toBe(pid);
    expect(world.model.heard(instanceId)).toMatch(/First\.[\s\S]*Second\./);
  });

  test('saves the work before it is removed, even when it is stopped', async () => {
    const world = await start();
    const { instanceId } = await world.spawn();
    await world.call('env_stop', { name: 'box' });
    await world.call('env_start', { name: 'box' });
    await world.sh(instanceId, 'echo dirty > dirty.txt');
    await world.call('env_stop', { name: 'box' });

    expect(await world.call('env_remove', { name: 'box' })).toMatchObject({ terminated: [instanceId] });
    expect(world.repository.git('show', `tmux-claude/${instanceId}:dirty.txt`)).toBe('dirty');
    expect(await status(world)).toBeUndefined();
    expect((await world.refusal('env_exec', { name: 'box', command: ['true'] })).code).toBe('not_found');
  });

  test.runIf(hasTerminals)("attaches from inside the user's own tmux, takes keys and resizes", async () => {
    const world = await start();
    const { instanceId } = await world.spawn();
    const terminal = openTerminal(world, ['attach', instanceId], { columns: 100, rows: 30 });
    const width = () => world.tmux(instanceId, `display-message -p -t claude_${instanceId}: '#{window_width}'`);
    await terminal.shows('Ctrl-Q detaches');
    await eventually(async () => (await width()) === '100');

    terminal.resize(132, 40);
    await eventually(async () => (await width()) === '132');
    terminal.type('Typed by a person');
    await terminal.shows('Typed by a person');
    terminal.press('Enter');
    await world.model.untilHeard(instanceId, 'Typed by a person');

    terminal.press('C-q');
    await terminal.shows('exit code 0');
    expect((await world.instance(instanceId)).status).toBe('active');
  });

  test.runIf(hasTerminals)("opens a shell in an instance's folder", async () => {
    const world = await start();
    const { instanceId } = await world.spawn();
    const terminal = openTerminal(world, ['env', 'shell', instanceId]);
    await eventually(() => terminal.screen().trim() !== '');
    terminal.type('git branch --show-current; exit 5');
    terminal.press('Enter');
    await terminal.shows('exit code 5');
    expect(terminal.screen()).toMatch(new RegExp(`^tmux-claude/${instanceId}\\s*$`, 'm'));
  });
}
