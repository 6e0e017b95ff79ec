import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../src/platform/files/package-root.ts';
import { engine } from '../environment/providers/docker/fixture.ts';
import { scratchFolder } from '../environment/providers/ssh/sshd.ts';
import { browserProgram } from '../fronts/dashboard/fixture.ts';
import { hasSshHost } from '../hub/deputy/fixture.ts';
import { redisProgram } from '../state/store/redis-server.ts';
import { newWorld } from '../world/fixture.ts';
import { eventually } from '../world/world.ts';
import { dockerHost } from './components.ts';

/** By ps, so that it shares nothing with the way in which a run finds its own. */
function processes() {
  const table = execFileSync('ps', ['-Aww', '-o', 'pid=,ppid=,stat=,args='], { encoding: 'utf8', maxBuffer: 2 ** 28 });
  return [...table.matchAll(/^ *(\d+) +(\d+) +[^Z ]\S* +(.*)$/gm)].map(([, pid, parent, command]) => ({
    pid: Number(pid),
    parent: Number(parent),
    command,
  }));
}

/** Starts `npm test` in a process group of its own, as a shell does, and waits until its test has started things. */
async function startRun(variables = {}) {
  const [folder, report] = [scratchFolder(), join(scratchFolder(), 'report')];
  const env = {
    ...process.env,
    TEST_RUN_FOLDER: folder,
    TMPDIR: folder,
    NODE_DISABLE_COMPILE_CACHE: '1',
    REPORT_FILE: report,
    ...variables,
  };
  const args = ['test', '--', '--config', 'tests/bed/left-running/vitest.config.ts'];
  const npm = spawn('npm', args, { cwd: packageFile(), env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  const output = [];
  for (const stream of [npm.stdout, npm.stderr]) stream.on('data', (chunk) => output.push(chunk));
  // Whatever cleans up holds the output open until it is done.
  const ended = once(npm, 'close');
  onTestFinished(async () => {
    if (npm.exitCode === null && npm.signalCode === null) process.kill(-npm.pid, 'SIGINT');
    await ended;
  });
  await eventually(() => existsSync(report) || npm.exitCode !== null);
  expect(existsSync(report), output.join('')).toBe(true);

  const namesFolder = ({ command }) => command.includes(folder);
  const all = processes();
  const started = new Set(all.filter((each) => each.pid === npm.pid || namesFolder(each)));
  for (const { pid } of started) for (const child of all) if (child.parent === pid) started.add(child);
  const isStarted = (each) => [...started].some(({ pid, command }) => pid === each.pid && command === each.command);
  const facts = JSON.parse(readFileSync(report, 'utf8'));
  return {
    ...facts,
    folder,
    npm: npm.pid,
    runner: [...started].find(({ command }) => /^\S*node setup-scripts\/test\.mjs/.test(command)).pid,
    commands: [...started].map(({ command }) => command).join('\n'),
    async remains() {
      await ended;
      const left = processes().filter((each) => isStarted(each) || namesFolder(each) || each.pid === facts.hub);
      return [...left.map(({ command }) => command), ...readdirSync(folder)];
    },
  };
}

describe.skipIf(!dockerHost)('a run of the tests that is broken off', { timeout: 180_000 }, () => {
  test.skipIf(!hasSshHost || !redisProgram || !browserProgram)(
    "by Ctrl-C leaves no process, container or folder, and touches nobody else's",
    async () => {
      const neighbour = await newWorld();
      const [run] = await Promise.all([
        startRun({ WITH_EVERYTHING: 'true' }),
        neighbour.call('env_create', { name: 'mine', kind: 'docker' }),
      ]);
      const { pid: hub } = await neighbour.call('hub_status');
      const kinds = [
        /hub\.js/,
        /-supervisor/,
        /deputy\.cjs/,
        /tmux .*-S/,
        /claude .*--name/,
        /sshd/,
        /redis-server/,
        /chromium/,
      ];
      for (const kind of kinds) expect(run.commands).toMatch(kind);
      const containers = async () =>
        (await engine.docker.listContainers({ all: true })).filter(
          ({ Id, Labels }) => Id === run.containerId || Labels['tmux-claude.store'] === run.storeId,
        );
      expect(await containers()).toHaveLength(2);
      const inside = join(run.folder, readdirSync(run.folder)[0]);
      const onlooker = spawn('/bin/sleep', ['600'], { cwd: inside, env: { PWD: inside } });
      onTestFinished(() => void onlooker.kill());

      process.kill(-run.npm, 'SIGINT');
      expect(await run.remains()).toEqual([]);
      expect(await containers()).toEqual([]);
      expect(processes().map(({ pid }) => pid)).toEqual(expect.arrayContaining([hub, onlooker.pid]));
      expect(await neighbour.sh('mine', 'echo still here')).toBe('still here');
    },
  );

  test.each([
    ['SIGHUP', 'npm'],
    ['SIGTERM', 'npm'],
    ['SIGKILL', 'runner'],
    ['SIGKILL', 'worker'],
  ])('by %s to its %s leaves nothing', async (signal, target) => {
    const run = await startRun();
    process.kill(run[target], signal);
    expect(await run.remains()).toEqual([]);
  });
});
