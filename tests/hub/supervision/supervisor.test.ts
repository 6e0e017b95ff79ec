import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { launchdUnit, systemdUnit } from '../../../src/hub/supervision/service-units.ts';
import { Link } from '../../../src/protocol/link/link.ts';
import { dial } from '../../../src/protocol/link/socket.ts';
import { findHome, hubSocket } from '../../../src/state/settings/home.ts';
import { newWorld, occurrences } from '../../world/fixture.ts';
import { eventually } from '../../world/world.ts';

const logOf = (world) => readFileSync(join(world.env.TMUX_CLAUDE_HOME, 'hub.log'), 'utf8');
const hubsOf = (world) => [...logOf(world).matchAll(/as process (\d+)/g)].map(([, pid]) => Number(pid));

function supervisorsOf(world) {
  const lines = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,args='], { encoding: 'utf8' }).split('\n');
  return lines.flatMap((line) =>
    line.includes(`tmux-claude-supervisor ${world.root}`) ? Number.parseInt(line, 10) : [],
  );
}

describe('the supervisor', () => {
  test('brings a killed hub back with no client, is brought back itself, and ends with `hub stop`', async () => {
    const world = await newWorld();
    await world.cli(['ls']);
    process.kill(hubsOf(world)[0], 'SIGKILL');
    await eventually(() => hubsOf(world).length === 2 && supervisorsOf(world).length === 1);

    const [first] = supervisorsOf(world);
    process.kill(first, 'SIGKILL');
    await eventually(() => supervisorsOf(world).some((pid) => pid !== first));
    process.kill(hubsOf(world)[1], 'SIGKILL');
    await eventually(() => hubsOf(world).length === 3);

    expect((await world.cli(['hub', 'stop'])).stdout).toBe('The hub has stopped.');
    await eventually(() => supervisorsOf(world).length === 0);
    expect(hubsOf(world)).toHaveLength(3);
  });

  test('starts the successor of a hub that has given way to a client that is gone', async () => {
    const world = await newWorld();
    await world.cli(['ls']);
    const started = join(world.root, 'started');
    const successor = world.folder('newer').write({
      'hub.cjs': `require('fs').writeFileSync(${JSON.stringify(started)}, ''); console.log('ready');`,
    });
    const socket = await dial(hubSocket(findHome(world.env)));
    const link = new Link({ input: socket, output: socket, side: 'dialer', lost: () => new Error('Lost.') });
    const newer = { build: { version: '99.0.0', time: 0 }, hubProgram: join(successor.path, 'hub.cjs') };
    await expect(link.call('hello', newer)).rejects.toMatchObject({ code: 'hub_restarting' });
    await eventually(() => existsSync(started) && supervisorsOf(world).length === 0);
    rmSync(join(world.env.TMUX_CLAUDE_HOME, 'successor'));
  });

  test('pauses between starts that fail, goes on trying, and is called off by `hub stop`', async () => {
    const world = await newWorld();
    await world.cli(['ls']);
    const [state, store] = [world.env.TMUX_CLAUDE_HOME, join(world.env.TMUX_CLAUDE_HOME, 'store.db')];
    for (const suffix of ['', '-wal', '-shm']) rmSync(store + suffix);
    writeFileSync(join(state, 'damaged'), 'This is no database, but it is long enough to look like one.');
    renameSync(join(state, 'damaged'), store);
    process.kill(hubsOf(world)[0], 'SIGKILL');
    await eventually(() => occurrences(logOf(world), 'Cannot start') >= 4);
    const times = [...logOf(world).matchAll(/(\S+) Cannot start/g)].map(([, time]) => Date.parse(time));
    expect(times[3] - times[2]).toBeGreaterThanOrEqual(1000);

    expect((await world.cli(['hub', 'stop'])).stdout).toBe('The hub is not running.');
    rmSync(store);
    await eventually(() => supervisorsOf(world).length === 0);
    expect(hubsOf(world)).toHaveLength(1);
  });
});

describe('`hub install`', () => {
  // Stands in for the user's service manager, with which a test must register nothing. It runs the unit's command.
  const SYSTEMCTL = `#!/bin/sh
echo "$*" >> "$HOME/calls"
[ ! -e "$HOME/no-bus" ] || { echo 'Failed to connect to bus' >&2; exit 1; }
[ "$2" = enable ] || exit 0
unit="$HOME/.config/systemd/user/$4"
eval "exec env -i $(sed -n 's/^Environment=//p' "$unit" | tr '\\n' ' ') $(sed -n 's/^ExecStart=//p' "$unit")" \\
  >/dev/null 2>>"$(sed -n 's/^StandardError=append://p' "$unit")" &`;

  test.skipIf(process.platform !== 'linux')('hands the hub to systemd, and `hub uninstall` takes it back', async () => {
    const world = await newWorld();
    writeFileSync(join(world.root, 'bin', 'systemctl'), SYSTEMCTL, { mode: 0o755 });
    const { file, text } = JSON.parse((await world.cli(['hub', 'install', '--dry-run', '--json'])).stdout);
    expect(file).toMatch(new RegExp(`^${world.home.path}/.config/systemd/user/tmux-claude-\\w{8}.service$`));
    expect(text).not.toContain('ANTHROPIC');

    world.home.write({ 'no-bus': '' });
    expect(await world.cli(['hub', 'install'])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('connect to bus'),
    });
    expect(existsSync(file)).toBe(false);
    rmSync(join(world.home.path, 'no-bus'));

    expect((await world.cli(['hub', 'install'])).stdout).toContain('The hub runs under systemd');
    expect([readFileSync(file, 'utf8'), statSync(file).mode & 0o777, supervisorsOf(world)]).toEqual([text, 0o600, []]);
    expect((await world.cli(['hub', 'uninstall'])).stdout).toContain('no longer starts at login');
    expect([existsSync(file), supervisorsOf(world).length]).toEqual([false, 1]);
    expect(world.home.read('calls')).toMatch(
      /--user enable --now (\S+)\n--user disable --now \1\n--user daemon-reload\n$/,
    );
  });

  test('keeps odd characters as text in a unit', () => {
    const odd = '/a "b" 100% $c <d> & \\e';
    const service = { command: ['/node', odd], variables: { HOME: odd }, logFile: '/50%/hub.log' };
    expect(systemdUnit(service).text.split('\n')).toEqual(
      expect.arrayContaining([
        'ExecStart="/node" "/a \\"b\\" 100%% $$c <d> & \\\\e"',
        'Environment="HOME=/a \\"b\\" 100%% $c <d> & \\\\e"',
        'StandardError=append:/50%%/hub.log',
      ]),
    );
    expect(launchdUnit(service, 501).text).toContain(
      '<key>HOME</key><string>/a "b" 100% $c &#60;d&#62; &#38; \\e</string>',
    );
    expect(() => systemdUnit({ ...service, variables: { PATH: '/bin\nExecStart=x' } })).toThrow('PATH holds a control');
  });
});
