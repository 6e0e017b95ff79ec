import { execFileSync } from 'node:child_process';
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { sshdProgram } from '../../../bed/components.ts';
import { newWorld, occurrences } from '../../../world/fixture.ts';
import { useLightAgentOn } from '../../../world/light-agent.ts';
import { API_KEY, eventually } from '../../../world/world.ts';
import { startAgent } from './agent.ts';
import { addHost, introduce } from './host.ts';
import { startSshd } from './sshd.ts';

async function onHost({ config = '', variables = {}, light = true } = {}) {
  const sshd = await startSshd();
  if (light) useLightAgentOn(sshd);
  const world = await newWorld({ environment: 'box', variables });
  world.home.write({ '.ssh/config': config });
  await addHost(world, sshd);
  return { sshd, world };
}

const processesUnder = (folder) =>
  execFileSync('ps', ['-Aww', '-o', 'args='], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line.includes(join(folder, '.tmux-claude')));

describe.skipIf(!sshdProgram)('a hierarchy on an SSH host', () => {
  test('needs one connection, and outlives it', async () => {
    const { sshd, world } = await onHost();
    const logins = sshd.logins();
    await world.spawn({ task: 'First.' });
    await world.settle('exec_1');
    await Promise.all(Array.from({ length: 30 }, () => world.call('read', { instanceId: 'exec_1' })));
    expect([sshd.logins(), sshd.connections()]).toEqual([logins, 1]);
    const before = [await world.pidOf('exec_1'), await world.sh('box', 'echo $PPID')];

    sshd.goDown();
    await world.untilActivity('exec_1', 'unreachable');
    expect(await world.call('send', { instanceId: 'exec_1', text: 'Second.' })).toMatchObject({ delivery: 'held' });
    sshd.comeUp();
    await world.model.untilHeard('exec_1', 'Second.');
    expect([await world.pidOf('exec_1'), await world.sh('box', 'echo $PPID')]).toEqual(before);
  });

  test('gets a message once when the peer goes silent in mid-send, before or after it has arrived', async () => {
    const { sshd, world } = await onHost({ config: 'ServerAliveInterval 1\nServerAliveCountMax 1', light: false });
    await world.spawn();
    for (const toServer of [true, false]) {
      sshd.silence({ toServer });
      expect(await world.call('send', { instanceId: 'exec_1', text: `Cut ${toServer}.` })).toMatchObject({
        delivery: 'held',
      });
      await world.model.untilHeard('exec_1', `Cut ${toServer}.`);
      await world.untilActivity('exec_1', 'idle');
    }
    await world.call('send', { instanceId: 'exec_1', text: 'Last.' });
    await world.settle('exec_1');
    const heard = world.model.heard('exec_1');
    expect(['Cut true.', 'Cut false.', 'Last.'].map((text) => occurrences(heard, text))).toEqual([1, 1, 1]);
  });

  test('is not reconnected to a changed host key, until known_hosts has the new one', async () => {
    const { sshd, world } = await onHost();
    await world.spawn();
    const logins = sshd.logins();
    const { publicKey } = sshd.replaceHostKey();
    sshd.cut();
    await world.untilActivity('exec_1', 'unreachable');
    expect((await world.refusal('read', { instanceId: 'exec_1' })).code).toBe('host_key_refused');
    expect((await world.call('send', { instanceId: 'exec_1', text: 'Waiting.' })).reason).toContain('has changed');
    expect(sshd.logins()).toBe(logins);

    world.home.write({ '.ssh/known_hosts': `${sshd.knownAs} ${publicKey}\n` });
    await world.call('env_start', { name: 'box' });
    await world.model.untilHeard('exec_1', 'Waiting.');
  });

  test("is reached by a later client's agent when the first has gone", async () => {
    const sshd = await startSshd();
    const [first, second] = [await startAgent(sshd.key), await startAgent(sshd.key)];
    const world = await newWorld();
    introduce(world, sshd);
    rmSync(join(world.home.path, '.ssh/id_ed25519'));
    const cli = (args, { socket }) => world.cli(args, { env: { SSH_AUTH_SOCK: socket } });
    await cli(['env', 'add', 'box', sshd.url], first);
    await world.cli(['hub', 'stop']);
    await first.stop();
    expect((await cli(['env', 'exec', 'box', '--', 'echo', 'in'], second)).stdout).toBe('in');
  });

  test('ends with all our processes at `env stop`, and `env rm` removes our folder only', async () => {
    const { sshd, world } = await onHost();
    sshd.home.write({ '.tmux-claude/box-other/kept': '' });
    await world.spawn();
    expect(processesUnder(sshd.home.path)).not.toEqual([]);
    await world.call('env_stop', { name: 'box' });
    await eventually(() => processesUnder(sshd.home.path).length + sshd.connections() === 0);

    await world.call('env_start', { name: 'box' });
    await world.call('env_remove', { name: 'box' });
    await eventually(() => processesUnder(sshd.home.path).length + sshd.connections() === 0);
    expect(readdirSync(join(sshd.home.path, '.tmux-claude'))).toEqual(['box-other']);
    expect(readdirSync(sshd.home.path)).toContain('.profile');
  });

  test('is forgotten only by force while the host is away, and what stays there is never taken over', async () => {
    const { sshd, world } = await onHost();
    await world.call('env_stop', { name: 'box' });
    sshd.goDown();
    expect(await world.refusal('env_remove', { name: 'box' })).toMatchObject({
      code: 'unreachable',
      next: expect.stringContaining('force'),
    });
    const { notices } = await world.call('env_remove', { name: 'box', force: true });
    expect(notices).toEqual([expect.stringContaining(`Left behind: ${sshd.home.path}/.tmux-claude/box-`)]);
    sshd.comeUp();
    await expect(addHost(world, sshd)).rejects.toMatchObject({ code: 'already_exists' });
  });

  test("keeps permission prompts on, and with no credential here uses the machine's own login", async () => {
    const { sshd, world } = await onHost({ variables: { ANTHROPIC_API_KEY: undefined }, light: false });
    const root = { role: 'executive', context: 'A test.', workDir: world.repository.path };
    expect((await world.refusal('spawn', root)).code).toBe('missing_credential');

    sshd.home.write({ '.claude/settings.json': JSON.stringify({ apiKeyHelper: `echo ${API_KEY}-there` }) });
    await world.spawn({ task: 'Hello.' });
    await world.settle('exec_1');
    expect(world.model.seen('exec_1').headers['x-api-key']).toBe(`${API_KEY}-there`);
    expect(processesUnder(sshd.home.path).join('\n')).toContain('--permission-mode default');
  });
});
