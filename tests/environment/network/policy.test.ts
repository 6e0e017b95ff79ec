import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { bash, say } from '../../world/model.ts';
import { API_KEY, createWorld, eventually } from '../../world/world.ts';
import { curl, killRelay, startServer } from './servers.ts';

describe.skipIf(!process.env.TEST_DOCKER_HOST)('a hierarchy under an allowlist', () => {
  let world;
  let up;
  const get = (url, flags) => curl(world, 'exec_1', url, flags);
  const allow = (...entries) => world.call('network_allow', { entries, name: 'exec_1' });
  const secretsOf = (name) => join(world.env.TMUX_CLAUDE_HOME, 'network', `${name}.json`);
  const refusals = async () => {
    const { events } = await world.call('events', { cursor: 0, limit: 1000 });
    return events.filter(({ type }) => type === 'network.refused' || type === 'network.muted');
  };
  beforeAll(async () => {
    world = await createWorld({ environment: 'docker', variables: { ANTHROPIC_CUSTOM_HEADERS: 'X-Team: hush-hush' } });
    up = await world.cli(['up', '--network', 'allowlist', '--network-allow', 'nowhere.invalid', '--solo', 'Hello.']);
    await world.settle('exec_1');
  });
  afterAll(() => world?.close());

  test('has only a loopback, even though a listed name does not resolve', async () => {
    expect(up.stderr).toContain("it admits the model's API and nowhere.invalid. The credential stays on this machine.");
    const devices = (await world.sh('exec_1', 'cat /proc/net/dev')).match(/\w+(?=:)/g);
    expect(devices.filter((name) => /^(lo|eth|en|tap)/.test(name))).toEqual(['lo']);
    expect(await world.sh('exec_1', 'tail -n +2 /proc/net/route')).toBe('');
    expect(await get('http://nowhere.invalid/')).toMatch(/its name does not resolve.\n 502$/);
    expect(world.model.seen('exec_1').system).toContain('no network of its own');
    // Claude Code by itself asks for nothing but its model.
    expect(await refusals()).toEqual([]);
  });

  test('talks to its model with a key that is in no file, environment or argument inside', async () => {
    expect(world.model.seen('exec_1').headers).toMatchObject({ 'x-api-key': API_KEY, 'x-team': 'hush-hush' });
    const token = await world.sh('exec_1', 'cat /var/tmp/tmux-claude/instances/exec_1/api-key');
    expect(JSON.stringify(world.model.seen('exec_1').headers)).not.toContain(token);
    // Whatever the container has written, and every process. The words come on stdin, so that they are in neither.
    const search = `grep -lsaF -f - $(find / /dev/shm -xdev -type f -cnewer /etc/hostname 2>/dev/null) /proc/[0-9]*/environ /proc/[0-9]*/cmdline`;
    const found = async (stdin) =>
      (await world.call('env_exec', { name: 'exec_1', command: ['sh', '-c', search], stdin })).stdout;
    expect(await found(token)).toContain('/api-key');
    expect(await found('TMUX_CLAUDE_INSTANCE=exec_1')).toContain('/environ');
    expect(await found('--append-system-prompt-file')).toContain('/cmdline');
    expect(await found(`${API_KEY}\nhush-hush`)).toBe('');
  });

  test('reaches a server once it is allowed, and no other; a refusal is one event', async () => {
    const [allowed, refused] = [await startServer(), await startServer()];
    const url = `http://localhost:${allowed.port}/`;
    expect(await get(url)).toContain(`network allow localhost:${allowed.port} --env docker-1\n 403`);
    const { stdout } = await world.cli(['network', 'allow', `127.0.0.1:${allowed.port}`]);
    expect(stdout).toBe(`docker-1 (allowlist): the model's API, nowhere.invalid, localhost:${allowed.port}`);
    expect([await get(url), await get(url, '--proxytunnel')]).toEqual(['hello 200', 'hello 200']);
    expect(await world.act('exec_1', bash(`curl -s ${url}; curl -s --noproxy '' ${url}`))).toBe('hellohello');

    const other = `http://localhost:${refused.port}/`;
    expect(await get(other)).toMatch(/is not on the allowlist.* 403$/s);
    expect(await get(other, '--proxytunnel')).toMatch(/403/);
    expect(await get(other, `--noproxy '*'`)).toMatch(/connect.* 000$/is);
    expect(refused.requests).toEqual([]);
    expect((await refusals()).filter(({ data }) => data.port === refused.port)).toMatchObject([
      { environment: 'docker-1', hierarchyId: 'exec_1', data: { host: 'localhost', reason: 'unlisted' } },
    ]);
    const status = (await world.cli(['network', 'status'])).stdout;
    expect(status).toContain(`localhost:${refused.port} is not on the allowlist`);
    expect(status).not.toContain(`localhost:${allowed.port} is not`);
  });

  test('tells apart names that share an address, and refuses a listed name at an unlisted loopback', async () => {
    const { port, requests } = await startServer((request, response) => response.end(request.headers.host));
    const [one, two, three] = ['one', 'two', 'three'].map((name) => `${name}.localhost:${port}`);
    await allow(one, two);
    expect(await get(`http://${one}/`)).toMatch(/is at the loopback address 127.0.0.1.* 403$/s);
    expect(requests).toEqual([]);
    await allow(`localhost:${port}`);
    // All on one connection to the proxy.
    const answers = await get(`http://${one}/ http://${two}/ http://${three}/`, `-H 'Host: ${three}'`);
    expect(answers).toMatch(new RegExp(`^${one} 200${two} 200${three} is not on the allowlist.* 403$`, 's'));
    expect(requests).toHaveLength(2);
  });

  test('loses an open connection when its entry is revoked', async () => {
    const { port, requests } = await startServer((_request, response) => response.write('begun'));
    await allow(`localhost:${port}`);
    const downloads = ['', '--proxytunnel', `--noproxy '*'`].map((flags) => get(`http://localhost:${port}/`, flags));
    await eventually(() => requests.length === 3);
    expect((await world.cli(['network', 'revoke', `localhost:${port}`])).exitCode).toBe(0);
    for (const output of await Promise.all(downloads)) expect(output).toContain('curl: (');
    await eventually(() => requests.every(({ socket }) => socket.destroyed));
    expect(await get(`http://localhost:${port}/`)).toMatch(/403$/);
  });

  test('loses a connection on which a request to another host follows the revoked one', async () => {
    const [endless, other] = [await startServer((_request, response) => response.write('begun')), await startServer()];
    await allow(`localhost:${endless.port}`, `localhost:${other.port}`);
    const stdin = [endless, other]
      .map(({ port }) => `GET http://localhost:${port}/ HTTP/1.1\r\nHost: x\r\n\r\n`)
      .join('');
    const client = `process.stdin.pipe(net.connect(13128, '127.0.0.1').resume(), { end: false })`;
    const asking = world.call('env_exec', { name: 'exec_1', command: ['node', '-e', client], stdin });
    await eventually(() => endless.requests.length + other.requests.length === 2);
    await world.call('network_revoke', { entries: [`localhost:${endless.port}`] });
    await eventually(() => endless.requests[0].socket.destroyed);
    await asking;
  });

  test('answers `send` and `read` during a 200 MB download, of which little is ever held', async () => {
    const piece = Buffer.alloc(1_000_000);
    let sent = 0;
    const { port } = await startServer(async (_request, response) => {
      for (; sent < 200; sent++) await new Promise((resolve) => response.write(piece, resolve));
      response.end();
    });
    await allow(`localhost:${port}`);
    // The reader takes half, and then nothing until it is told to.
    const reader = 'head -c 100000000 | wc -c >/tmp/half; cat /tmp/go; wc -c';
    const script = `mkfifo /tmp/go; curl -s --noproxy '' --proxytunnel http://localhost:${port}/ | { ${reader}; }`;
    const download = world.sh('exec_1', script);
    await eventually(() => sent >= 100);

    world.model.plan('exec_1', say('Heard in mid-download.'));
    await world.call('send', { instanceId: 'exec_1', text: 'Are you there?' });
    await world.settle('exec_1');
    await eventually(async () => (await world.call('read', { instanceId: 'exec_1' })).output.includes('Heard in mid'));
    await eventually(() => world.sh('exec_1', 'cat /tmp/half'));
    // The link's window is 1 MiB. The rest is the kernel's socket buffers, which it may grow to tens of megabytes.
    expect(sent).toBeLessThan(190);
    const relayPeak = await world.sh('exec_1', 'grep VmHWM /proc/$PPID/status');
    expect(Number(relayPeak.match(/\d+/)[0]) / 1000).toBeLessThan(150);
    await world.sh('exec_1', ': >/tmp/go');
    expect(await download).toBe('100000000');
  });

  test('keeps its policy, its token and its model over restarts of relay, hub and container', async () => {
    const [allowed, refused] = [await startServer(), await startServer()];
    await allow(`localhost:${allowed.port}`);
    const check = async () => {
      const [yes, no] = [allowed, refused].map(({ port }) => `http://localhost:${port}/`);
      const command = `curl -s ${yes}; curl -s --noproxy '' ${yes}; curl -s --noproxy '' ${no}`;
      expect(await world.act('exec_1', bash(command))).toMatch(/^hellohellolocalhost:\d+ is not on the allowlist/);
      expect(world.model.seen('exec_1').headers['x-api-key']).toBe(API_KEY);
      await world.settle('exec_1');
    };
    await killRelay(world, 'exec_1');
    await check();
    // As a hub on another store would have left it.
    writeFileSync(secretsOf('elsewhere'), '{}');
    await world.cli(['hub', 'stop']);
    await check();
    expect(existsSync(secretsOf('elsewhere'))).toBe(true);
    await world.call('env_stop', { name: 'docker-1' });
    await world.call('env_start', { name: 'docker-1' });
    await world.settle('exec_1');
    await check();
    expect(refused.requests).toEqual([]);
  });

  test('records a flood of refusals as a few events', async () => {
    const { port } = await startServer();
    await allow('afresh.invalid');
    const before = (await refusals()).length;
    await get(`'http://host[1-60].localhost:${port}/'`);
    const types = (await refusals()).slice(before).map(({ type }) => type);
    expect(types).toEqual([...Array(20).fill('network.refused'), 'network.muted']);
  });

  test('takes a credential of another kind from `reauth`, which stays outside too', async () => {
    const login = 'sk-ant-oat01-made-up-0123456789';
    await world.cli(['reauth', 'exec_1'], { env: { ANTHROPIC_API_KEY: '', CLAUDE_CODE_OAUTH_TOKEN: login } });
    const inside = await world.act('exec_1', bash('cat /proc/[0-9]*/environ | tr "\\0" "\\n" | grep -a OAUTH_TOKEN='));
    expect(world.model.seen('exec_1').headers.authorization).toBe(`Bearer ${login}`);
    expect(inside).toContain('tmux-claude-link-');
    expect(inside).not.toContain(login);
    await world.settle('exec_1');
  });

  test('is not sent its key by way of a forward on the port of its model', async () => {
    const { localPort } = await world.call('forward', { name: 'exec_1', port: (await startServer()).port });
    await world.cli(['reauth', 'exec_1'], { env: { ANTHROPIC_BASE_URL: `http://127.0.0.1:${localPort}` } });
    await world.call('send', { instanceId: 'exec_1', text: 'Go on.' });
    const screen = async () => (await world.call('read', { instanceId: 'exec_1' })).output.replace(/\s+/g, ' ');
    await eventually(async () => (await screen()).includes('is forwarded into this container'));
  });

  test('leaves no secret behind', async () => {
    const file = secretsOf('docker-1');
    expect(readFileSync(file, 'utf8')).not.toContain(API_KEY);
    await world.clear();
    expect(existsSync(file)).toBe(false);
  });
});
