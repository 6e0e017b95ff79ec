import { once } from 'node:events';
import { existsSync, statSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { dockerHost } from '../../bed/components.ts';
import { createWorld, eventually } from '../../world/world.ts';
import { startDashboard } from './fixture.ts';

describe("the dashboard's server", () => {
  let world, dashboard;
  const post = (name, body) => dashboard.fetch(`/api/call/${name}`, { method: 'POST', body });
  const statusOf = async (method, path, headers) => {
    const [response] = await once(request(dashboard.origin + path, { method, headers }).end(), 'response');
    response.destroy();
    return response.statusCode;
  };

  beforeAll(async () => {
    world = await createWorld();
    world.home.script('browser', 'cd && echo "$1" > part && mv part opened');
    dashboard = await startDashboard(world, ['--port', '0'], { BROWSER: join(world.home.path, 'browser') });
  });
  afterAll(async () => {
    expect((await dashboard.stop()).exitCode).toBe(0);
    await world.close();
  });

  test.each([
    ['GET', '/api/live'],
    ['GET', '/metrics'],
    ['POST', '/api/call/emergency_stop'],
  ])('refuses %s %s without the token, from another site, and under another name', async (method, path) => {
    const authorization = `Bearer ${dashboard.token}`;
    expect(await statusOf(method, path, {})).toBe(401);
    expect(await statusOf(method, path, { authorization: `${authorization}x` })).toBe(401);
    for (const origin of ['https://example.com', 'null', 'http://127.0.0.1:1'])
      expect(await statusOf(method, path, { authorization, origin })).toBe(403);
    expect(await statusOf(method, path, { authorization, host: `example.com:${dashboard.port}` })).toBe(403);
    // The call has no body.
    expect(await statusOf(method, path, { authorization, origin: dashboard.origin })).toBe(
      method === 'GET' ? 200 : 400,
    );
  });

  test('keeps the token private, and gives the browser a ticket that works once', async () => {
    expect(dashboard.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#token=[\w-]{32}$/);
    expect(statSync(join(world.env.TMUX_CLAUDE_HOME, 'dashboard.token')).mode & 0o777).toBe(0o600);
    await eventually(() => existsSync(join(world.home.path, 'opened')));
    const [address, ticket] = world.home.read('opened').trim().split('/#ticket=');
    expect(address).toBe(dashboard.origin);

    const headers = { authorization: `Bearer ${ticket}` };
    expect((await dashboard.fetch('/metrics', { headers })).status).toBe(401);
    const redeem = () => dashboard.fetch('/api/ticket', { method: 'POST', headers });
    expect(await (await redeem()).json()).toEqual({ token: dashboard.token });
    expect((await redeem()).status).toBe(401);
  });

  test('serves its own files only, under a policy that allows nothing inline or from elsewhere', async () => {
    const policy = (await dashboard.fetch('/')).headers.get('content-security-policy');
    expect(policy).toMatch(/^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
    expect(policy).not.toMatch(/unsafe|http|\*/);
    expect((await dashboard.fetch('/..%2fcli.js')).status).toBe(404);
  });

  test('passes on only what the page needs, and explains bad input', async () => {
    const failure = async (name, body) => (await (await post(name, body)).json()).message;
    expect(await failure('env_exec', '{"input":{}}')).toBe('The dashboard offers no such operation.');
    expect(await failure('constructor', '{}')).toBe('The dashboard offers no such operation.');
    expect(await failure('send', '[')).toBe('The request is not a JSON object.');
    expect(await failure('send', ' '.repeat(17 * 2 ** 20))).toContain('over the limit of 16 MiB');
    expect(await failure('send', `{"input":${'['.repeat(1e5)}${']'.repeat(1e5)}}`)).toContain('100 levels');
    expect(await failure('send', '{"input":{"instanceId":"exec_9"}}')).toContain('"text" is required');
    expect(await failure('read_terminal', '{"input":{"instanceId":"exec_9"}}')).toBe('Instance not found: exec_9.');
  });

  test('says so when its port is taken or is none', async () => {
    const [taken, none] = await Promise.all(
      [dashboard.port, '70000'].map((port) => world.cli(['dashboard', '--no-open', '--port', port])),
    );
    expect(taken).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining(`port ${dashboard.port}: it is in use`),
    });
    expect(none).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('Use a number up to 65535') });
  });

  test.skipIf(!dockerHost)("measures a container's own CPU and memory, for get_performance and /metrics", async () => {
    const metrics = async () => (await dashboard.fetch('/metrics')).text();
    const valueIn = (text, series) => Number(text.split(`\ntmux_claude_${series} `)[1]?.split('\n')[0]);
    const earlier = await metrics();
    await world.refusal('read_terminal', { instanceId: 'exec_9' });
    await world.call('env_create', { name: 'box', kind: 'docker' });
    const measure = async () => (await world.call('get_performance', { environment: 'box' })).environments[0];
    const before = await measure();
    expect(before).toMatchObject({ status: 'running', load: { scope: 'container' }, instances: { busy: 0 } });
    expect(before.linkMs).toBeGreaterThan(0);

    const hog = `global.held = Buffer.alloc(2e8, 1); const used = () => process.cpuUsage().user + process.cpuUsage().system;
      while (used() < 4e5); fs.writeFileSync("/tmp/full", ""); setInterval(() => {}, 1e6)`;
    await world.sh('box', `node -e '${hog}' >/dev/null 2>&1 & until [ -e /tmp/full ]; do sleep 0.05; done`);
    const { load } = await measure();
    expect(load.cpuSeconds - before.load.cpuSeconds).toBeGreaterThan(0.35);
    expect(load.cpuPercent).toBeGreaterThan(0);
    expect(load.memoryBytes - before.load.memoryBytes).toBeGreaterThan(1.8e8);

    const text = await metrics();
    const value = (series) => valueIn(text, series);
    const rise = (series) => value(series) - (valueIn(earlier, series) || 0);
    expect(value('environment_memory_limit_bytes{environment="box",kind="docker"}')).toBe(load.memoryLimitBytes);
    expect(value('environment_cpu_seconds_total{environment="box",kind="docker"}')).toBeGreaterThanOrEqual(
      load.cpuSeconds,
    );
    expect(rise('operation_duration_seconds_count{operation="env_create"}')).toBe(1);
    expect(rise('operation_failures_total{operation="read_terminal"}')).toBe(1);
    for (const line of text.trimEnd().split('\n'))
      expect(line).toMatch(/^(# (HELP|TYPE) \w+ .+|\w+(\{(\w+="[^"]*",?)+\})? [\d.e+-]+)$/);

    await world.call('env_stop', { name: 'box' });
    expect(await measure()).toEqual({ name: 'box', kind: 'docker', status: 'stopped', instances: before.instances });
  });

  test('pushes a change to an open page, and asks the hub nothing once none is open', async () => {
    const leave = new AbortController();
    const { body } = await dashboard.fetch('/api/live', { signal: leave.signal });
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    await world.call('env_create', { name: 'here', kind: 'local' });
    for (let text = ''; !text.includes('["environments","here",{'); ) text += (await reader.read()).value;

    // With a page open, every change would end a wait.
    const waits = async () =>
      (await world.call('get_performance')).operations.find(({ name }) => name === 'wait_for_change').calls;
    leave.abort();
    await eventually(async () => {
      const before = await waits();
      await world.call('env_start', { name: 'here' });
      return (await waits()) === before;
    });
  });
});
