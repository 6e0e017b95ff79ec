import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { finished } from 'node:stream/promises';
import { execa } from 'execa';
import { connect } from '../../src/environment/providers/docker/engine.ts';
import { socketPath } from '../../src/protocol/link/socket.ts';
import { dockerHost } from '../bed/components.ts';

// Where an environment runs, reached behind the product's back. Processes are ended by their own ids only.

// A relay greets whoever connects to its socket with its bundle and its process id.
const RELAY_PID = `require('net').connect(process.argv[1]).on('error', () => {}).once('data', (greeting) => {
  console.log(parseInt(String(greeting).split(' ')[1]));
  process.exit();
}).setTimeout(2000, () => process.exit())`;

const BRIEFLY = `const [program, ...args] = process.argv.slice(1);
const { stdout } = require('child_process').spawnSync(program, args, { timeout: 3000, killSignal: 'SIGKILL' });
process.stdout.write(stdout)`;

const relayFolderOf = ({ projectPath }) => projectPath.replace(/\/work\/.*/, '');

/** For `local`, and for the test's SSH host. `spawned` is the result of any spawn there. */
export function thisMachine(spawned) {
  const run = async ([program, ...args]) => (await execa(program, args, { reject: false, input: '' })).stdout;
  return machine(run, relayFolderOf(spawned), process.execPath);
}

export async function containersOf(world) {
  const { storeId } = await world.call('hub_status');
  const { docker } = connect(dockerHost);
  const found = await docker.listContainers({ all: true, filters: { label: [`tmux-claude.store=${storeId}`] } });
  return found.map(({ Id }) => docker.getContainer(Id));
}

/** The world's one container. */
export async function itsContainer(world, spawned) {
  const [container] = await containersOf(world);
  const run = async (Cmd) => {
    const exec = await container.exec({ Cmd, AttachStdout: true, AttachStderr: true });
    const [stream, stdout] = [await exec.start({}), new PassThrough()];
    container.modem.demuxStream(stream, stdout, new PassThrough().resume());
    await finished(stream, { writable: false });
    return (await text(stdout.end())).trimEnd();
  };
  // It may be stopped just now.
  const tolerant = (argv) => run(argv).catch(() => '');
  return { ...machine(tolerant, relayFolderOf(spawned), 'node'), container, kill: () => container.kill() };
}

/** Resolves false if none answers. */
export async function killHub(world) {
  const status = await world
    .call('hub_status')
    .catch((error) => error.code === 'hub_unavailable' || Promise.reject(error));
  return status !== true && process.kill(status.pid, 'SIGKILL');
}

/** Each kill resolves with whether there was something to kill. */
export function machine(run: (argv: string[]) => Promise<string>, folder: string, node: string) {
  // The server may be frozen.
  const tmux = (...args) => run([node, '-e', BRIEFLY, 'tmux', '-S', socketPath(folder, 'tmux.sock'), ...args]);
  const relayPid = () => run([node, '-e', RELAY_PID, socketPath(folder, 'relay.sock')]);
  const signal = async (name: string, pid = '') =>
    /^\d+$/.test(pid) && (await run(['sh', '-c', `kill -${name} "$0" && echo hit`, pid])) === 'hit';
  const pidOf = async (part: string) => {
    if (part === 'relay') return relayPid();
    return part === 'tmux' ? tmux('display-message', '-p', '#{pid}') : (await panes()).find(([id]) => id === part)?.[1];
  };
  const panes = async () =>
    (await tmux('list-panes', '-a', '-F', '#{session_name} #{pane_pid} #{pane_dead}'))
      .split('\n')
      .flatMap((line) => /^claude_(\S+) (\d+) 0$/.exec(line)?.slice(1).join(' ') ?? [])
      .map((line) => line.split(' '));
  return {
    folder,
    run,
    killRelay: async () => signal('KILL', await relayPid()),
    killInstance: async (id: string) => signal('KILL', await pidOf(id)),
    /** `part` is `relay`, `tmux` or an instance. Resolves with how to thaw it, or with false. */
    async freeze(part: string) {
      const pid = await pidOf(part);
      return (await signal('STOP', pid)) && (() => signal('CONT', pid));
    },
    /** The command lines of all that runs from the relay's folder. */
    async processes() {
      const listing =
        'if [ -e /proc/self ]; then for p in /proc/[0-9]*; do echo "$(tr "\\0" " " <"$p/cmdline")"; done; else ps -Aww -o args=; fi';
      return (await run(['sh', '-c', listing])).split('\n').filter((line) => line.includes(folder));
    },
    /** The instance of each process of Claude Code or of its light stand-in. */
    async instances() {
      return (await this.processes())
        .flatMap((line) => /^(?:\S+ -IS )?\S*claude .*--name (\S+)/.exec(line)?.[1] ?? [])
        .sort();
    },
  };
}
