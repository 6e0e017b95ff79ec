import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { describe, expect, test, vi } from 'vitest';
import { createClient } from '../../../src/fronts/library/client.ts';
import { hubCommand } from '../../../src/hub/supervision/hub-program.ts';
import { findHub, signalHub } from '../../../src/hub/supervision/lock-holder.ts';
import { listProcesses } from '../../../src/hub/supervision/processes.ts';
import { readStartReport } from '../../../src/hub/supervision/start-report.ts';
import { trySignal } from '../../../src/platform/signals.ts';
import { findHome, hubSocket } from '../../../src/state/settings/home.ts';
import { hubVariables } from '../../../src/state/settings/variables.ts';
import { stopRequestFile } from '../../../src/state/store/stop-request.ts';
import { hasTmux } from '../../bed/components.ts';
import { builtRelease, RELEASES } from '../../bed/releases.mjs';
import { startDashboard } from '../../fronts/dashboard/fixture.ts';
import { redisProgram, startRedis } from '../../state/store/redis-server.ts';
import { installRelease } from '../../upgrade/installed-release.ts';
import { createWorld, eventually } from '../../world/world.ts';

/** The 10 s that `hub status`, `doctor` and `hub stop` promise, and what Node needs to start beside all these tests. */
const IN_TIME = { timeout: 19_000 };

// These tests mostly wait, so they run side by side, each in a world of its own.
vi.setConfig({ maxConcurrency: 8 });

async function setUp({ onTestFinished }, options = {}) {
  const world = await createWorld({ light: true, ...options });
  const home = findHome(world.env);
  const frozen = [];
  onTestFinished(async () => {
    for (const pid of frozen) await signalHub(home, pid, 'SIGKILL');
    await world.close();
  });
  const hub = {
    pid: () => findHub(home),
    log: () => readFileSync(home.logFile, 'utf8'),
    async freeze() {
      const pid = await eventually(hub.pid);
      frozen.push(pid);
      process.kill(pid, 'SIGSTOP');
      return pid;
    },
    successorOf: (pid) => eventually(async () => ![pid, undefined].includes(await hub.pid())),
    async staysStopped() {
      await eventually(async () => !(await listProcesses()).some(({ command }) => command.includes(home.state)));
      expect([await hub.pid(), (await world.cli(['hub', 'status'])).stdout]).toEqual([
        undefined,
        'The hub is not running. It starts on first use.',
      ]);
    },
  };
  return { world, home, hub };
}

const silence = (pid) => `The hub, process ${pid}, does not answer.`;
const saysSilent = (pid) => ({ exitCode: 1, stderr: expect.stringContaining(silence(pid)) });

/** Has the hub run a script that lasts until the test ends it, and that a stopping hub waits for. */
async function startLongWork(world) {
  await world.spawn();
  const [started, gate] = [join(world.root, 'started'), join(world.root, 'gate')];
  const script = `touch ${started}; until [ -e ${gate} ] || [ ! -e ${started} ]; do sleep 0.2; done`;
  await world.call('workflow_run', { source: `workflow: [run_script: "${script}"]`, instanceId: 'exec_1' });
  await eventually(() => existsSync(started));
  return () => writeFileSync(gate, '');
}

describe.concurrent('a hub that is frozen', { timeout: 180_000 }, () => {
  test.skipIf(!hasTmux)(
    'fails the calls under way, shows on the dashboard, and is replaced unasked',
    async (context) => {
      const { world, hub } = await setUp(context);
      await world.spawn();
      const dashboard = await startDashboard(world);
      context.onTestFinished(() => dashboard.stop());
      let status;
      const live = (await dashboard.fetch('/api/live')).body;
      createInterface({ input: Readable.fromWeb(live).on('error', () => {}) })
        .on('error', () => {})
        .on('line', (line) => {
          status = JSON.parse(line).find(([collection]) => collection === 'status')?.[2] ?? status;
        });
      await eventually(() => status?.isUp);
      const stream = world.cli(['env', 'exec', 'exec_1', '--', 'sh', '-c', 'echo on; cat'], { input: undefined });
      await once(stream.stdout, 'data');

      const pid = await hub.freeze();
      await eventually(() => status.silence === silence(pid) && !status.isUp);
      expect(await stream).toMatchObject(saysSilent(pid));
      await hub.successorOf(pid);
      await eventually(() => status.isUp && !status.silence);
      expect(hub.log()).toContain(`Process ${pid} did not answer for 30 s, and is ended.`);
      expect(await world.instance('exec_1')).toMatchObject({ activity: 'idle' });
    },
  );

  test('is named by every front, and `hub stop` ends it for good', async (context) => {
    const { world, hub } = await setUp(context);
    await world.call('list');
    const library = createClient({ env: world.env });
    context.onTestFinished(() => library.close());
    const pid = await hub.freeze();
    const [ls, bridge, mcp, called, status, doctor] = await Promise.all([
      world.cli(['ls']),
      world.cli(['bridge', 'list']),
      world.refusal('list'),
      library.call('list', {}).catch((failure) => failure),
      world.cli(['hub', 'status'], IN_TIME),
      world.cli(['doctor'], IN_TIME),
    ]);
    expect([ls, status]).toMatchObject([saysSilent(pid), saysSilent(pid)]);
    const failure = { code: 'hub_unavailable', message: silence(pid), next: expect.stringContaining('hub stop') };
    expect([JSON.parse(bridge.stdout), mcp, called]).toMatchObject([{ code: failure.code }, failure, failure]);
    expect(doctor.stdout).toMatch(new RegExp(`^✗ hub +${silence(pid)}.*\n✓ git .*✓ credential`, 's'));

    // The supervisor must not be the one that ends it.
    process.kill(pid, 'SIGCONT');
    await library.call('list', {});
    await hub.freeze();
    const stopping = world.cli(['hub', 'stop'], IN_TIME);
    // A call that loses its hub to this must not start the next, as it would after a crash.
    const waiting = library.call('list', {}).catch(({ code }) => code);
    expect((await stopping).stdout).toContain(`process ${pid}, did not answer and was killed`);
    expect(await waiting).toBe('hub_unavailable');
    await hub.staysStopped();
  });

  test.skipIf(!hasTmux)(
    'is replaced at once for a stop, also by a command that first asks what runs',
    async (context) => {
      const { world, home, hub } = await setUp(context);
      await world.spawn();
      expect((await world.refusal('emergency_stop', { nonsense: true })).code).toBe('invalid_argument');
      expect(stopRequestFile(home).read()).toBeUndefined();

      await hub.freeze();
      const stopping = world.call('emergency_stop');
      await eventually(() => stopRequestFile(home).read());
      expect(await stopping).toMatchObject({ paused: ['exec_1'] });
      await hub.freeze();
      expect((await world.cli(['down', '--force'], { timeout: 45_000 })).stdout).toContain('Ended exec_1.');
      expect(hub.log()).not.toContain('did not answer for 30 s');
    },
  );

  test('as it starts is told from one that waits for its store, and is ended too', async (context) => {
    const mute = createServer((socket) => socket.on('error', () => {}).resume());
    await once(mute.listen(0, '127.0.0.1'), 'listening');
    context.onTestFinished(() => void mute.close());
    const { world, home, hub } = await setUp(context);
    const store = `redis://127.0.0.1:${mute.address().port}/0`;
    const env = { TMUX_CLAUDE_STORE: store };
    expect((await world.cli(['ls'], { env })).stderr).toContain(`${store} does not answer`);

    await eventually(async () => !(await hub.pid()));
    const starting = world.cli(['ls'], { env });
    expect(await eventually(() => readStartReport(home))).toBe(`waiting for its store, ${store}`);
    const pid = await hub.freeze();
    expect(await world.cli(['hub', 'status'], IN_TIME)).toMatchObject(saysSilent(pid));
    expect((await world.cli(['hub', 'stop'], IN_TIME)).stdout).toContain('was killed');
    expect((await starting).exitCode).toBe(1);
    await hub.staysStopped();
  });

  test.skipIf(!hasTmux)('as it stops is ended by the next `hub stop`', async (context) => {
    const { world, hub } = await setUp(context);
    const endWork = await startLongWork(world);
    await world.cli(['bridge', 'hub_stop']);
    const pid = await hub.freeze();
    expect((await world.cli(['hub', 'stop'], IN_TIME)).stdout).toContain(`${pid}, did not answer and was killed`);
    endWork();
    expect(await hub.pid()).toBeUndefined();
  });

  test("is replaced by the dashboard's Emergency stop, which also needs no hub", async (context) => {
    const { world, hub } = await setUp(context);
    const dashboard = await startDashboard(world);
    context.onTestFinished(() => dashboard.stop());
    const press = async () =>
      (await dashboard.fetch('/api/call/emergency_stop', { method: 'POST', body: '{"input":{}}' })).json();
    expect(await press()).toMatchObject({ success: true });
    const pid = await hub.freeze();
    expect(await press()).toMatchObject({ success: true });
    expect(await hub.pid()).not.toBe(pid);
    expect(hub.log()).not.toContain('did not answer for 30 s');
  });

  test('under a service manager has a watchdog, and the start that follows `hub stop` is called off', async (context) => {
    const { world, home, hub } = await setUp(context);
    world.folder('state');
    const [node, ...args] = hubCommand();
    const env = { ...hubVariables(world.env, home), TMUX_CLAUDE_MANAGED: '1' };
    const startAsManager = async () => {
      const child = spawn(node, args, { env, stdio: ['ignore', 'pipe', 'ignore'] });
      const exited = once(child, 'exit');
      await once(child.stdout, 'data');
      return { exited };
    };
    const first = await startAsManager();
    await hub.freeze();
    expect(await first.exited).toEqual([null, 'SIGKILL']);

    await startAsManager();
    await hub.freeze();
    await world.cli(['hub', 'stop'], IN_TIME);
    expect(await (await startAsManager()).exited).toEqual([0, null]);
    await hub.staysStopped();
  });

  test.skipIf(!builtRelease(RELEASES[0]))('and of an earlier release is named and ended', async (context) => {
    const { world, hub } = await setUp(context);
    await installRelease(world, RELEASES[0]).cli(['ls']);
    const pid = await hub.freeze();
    expect(await world.cli(['ls'])).toMatchObject(saysSilent(pid));
    expect((await world.cli(['hub', 'stop'], IN_TIME)).stdout).toContain('was killed');
    await hub.staysStopped();
  });
});

describe.concurrent('a hub that is not frozen', { timeout: 180_000 }, () => {
  test.skipIf(!hasTmux)(
    'keeps a call going for longer than any silence may last, and is left alone',
    async (context) => {
      const { world, hub } = await setUp(context);
      await world.spawn();
      const pid = await hub.pid();
      const { exitCode } = await world.call('env_exec', { name: 'exec_1', command: ['sleep', '36'] });
      expect([exitCode, await hub.pid()]).toEqual([0, pid]);
    },
  );

  test('but has lost its socket is named, and replaced', async (context) => {
    const { world, home, hub } = await setUp(context);
    await world.cli(['ls']);
    const pid = await hub.pid();
    rmSync(hubSocket(home));
    expect(await world.cli(['ls'])).toMatchObject(saysSilent(pid));
    await hub.successorOf(pid);
    expect((await world.cli(['ls'])).exitCode).toBe(0);
  });

  test.skipIf(!hasTmux)('says that it is still stopping, and does not hold up an emergency stop', async (context) => {
    const { world, hub } = await setUp(context);
    const endWork = await startLongWork(world);
    const pid = await hub.pid();
    expect((await world.cli(['hub', 'stop'], IN_TIME)).stderr).toContain(`process ${pid}, is still stopping`);
    expect((await world.cli(['hub', 'status'], IN_TIME)).stdout).toContain(`process ${pid}, is stopping`);
    expect(await world.call('emergency_stop')).toMatchObject({ paused: ['exec_1'] });
    expect(await hub.pid()).not.toBe(pid);
    endWork();
  });

  test.skipIf(!hasTmux)('has `doctor` name an environment whose link is open and silent', async (context) => {
    const { world } = await setUp(context);
    await world.spawn();
    const relay = Number(await world.sh('exec_1', 'echo $PPID'));
    process.kill(relay, 'SIGSTOP');
    const { stdout } = await world.cli(['doctor'], IN_TIME).finally(() => trySignal(relay, 'SIGCONT'));
    expect(stdout).toContain('! environment The environment local does not answer');
  });

  test('has `doctor` name an engine and a program that hang', async (context) => {
    const { world } = await setUp(context);
    const socket = join(world.root, 'no-engine.sock');
    const engine = createServer((connection) => connection.on('error', () => {}).resume());
    await once(engine.listen(socket), 'listening');
    context.onTestFinished(() => void engine.close());
    await world.cli(['ls']);
    writeFileSync(join(world.root, 'bin', 'claude'), `#!/bin/sh\necho $$ >> ${world.root}/pids\nexec sleep 600`, {
      mode: 0o755,
    });
    const { stdout } = await world.cli(['doctor'], { ...IN_TIME, env: { DOCKER_HOST: `unix://${socket}` } });
    expect(stdout).toContain(`! docker     The Docker engine at unix://${socket} does not answer`);
    expect(stdout).toMatch(/^✓ hub .*✓ tmux .*✗ claude +`claude --version` does not answer/s);
    const pids = readFileSync(join(world.root, 'pids'), 'utf8').trim().split('\n');
    await eventually(
      async () => !(await listProcesses()).some(({ pid, command }) => command && pids.includes(String(pid))),
    );
  });

  test.skipIf(!redisProgram)(
    'names a frozen Redis, fails changes at once from then on, and recovers',
    async (context) => {
      const redis = await startRedis();
      context.onTestFinished(() => redis.close());
      const { url, location } = redis.database();
      const { world } = await setUp(context, { variables: { TMUX_CLAUDE_STORE: url } });
      context.onTestFinished(() => void trySignal(redis.pid(), 'SIGCONT'));
      const change = () => world.call('env_create', { name: 'made', kind: 'local' });
      await world.call('list');
      process.kill(redis.pid(), 'SIGSTOP');
      const changing = expect(change()).rejects.toMatchObject({ code: 'store_unusable' });
      expect((await world.cli(['hub', 'status'], IN_TIME)).stderr).toContain(`${location.name} has not answered`);
      await changing;
      expect((await world.cli(['doctor'], IN_TIME)).stdout).toContain(`✗ store      ${location.name} does not answer`);

      process.kill(redis.pid(), 'SIGCONT');
      await eventually(async () => !(await world.call('hub_status')).notices);
      await change();
    },
  );
});
