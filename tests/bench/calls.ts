import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { addHost } from '../environment/providers/ssh/host.ts';
import { startSshd } from '../environment/providers/ssh/sshd.ts';
import { CLI } from '../world/world.ts';
import { bareClaude, containerOf, dockerExec } from './baselines.ts';
import { roomyWorld, spawnSpecialists } from './stage.ts';
import { byTurns, compare, measure } from './table.ts';

const run = promisify(execFile);
const capture = (socket) => ['tmux', '-S', socket, 'capture-pane', '-p', '-t', 'claude_exec_1:'];

/** Single calls on an instance in a container. */
export async function callFigures() {
  const world = await roomyWorld();
  const { environment } = await world.spawn({ task: 'Hello.' });
  await world.settle('exec_1');

  const container = await containerOf(world, environment);
  const reads = await measure(1000, () => world.call('read', { instanceId: 'exec_1' }));
  const execs = await measure(40, () => dockerExec(container, capture('/var/tmp/tmux-claude/tmux.sock')));
  compare('`read` in a container', reads, 'one Docker exec', execs, { faster: 15 });

  const bare = (name, rounds) => async () => (await bareClaude(world, { spawns: 1, ...rounds }))[name];
  const send = (round) => world.call('send', { instanceId: 'exec_1', text: `Message ${round}.` });
  const [sends, bareSends] = await byTurns(
    4,
    () => measure(50, send, () => world.settle('exec_1')),
    bare('sends', { sends: 50 }),
  );
  compare('`send`, until confirmed', sends, 'a bare paste, until its hook', bareSends, { within: 1.5 });

  const terminate = (instanceId) => world.call('terminate', { instanceId });
  const spawn = () => world.spawn({ role: 'specialist', parentId: 'exec_1' });
  const [spawns, bareSpawns] = await byTurns(
    3,
    () => measure(7, spawn, ({ instanceId }) => terminate(instanceId)),
    bare('spawns', { spawns: 7 }),
  );
  compare('`spawn`, until ready', spawns, 'bare `claude` in tmux', bareSpawns, { within: 1.5 });

  const batch = () => spawnSpecialists(world, 'exec_1', 20);
  const [batches, bareBatches] = await byTurns(
    7,
    () => measure(1, batch, (ids) => Promise.all(ids.map(terminate))),
    bare('batches', { batches: 1, batchSize: 20 }),
  );
  compare('20 spawns as a batch', batches, '20 bare launches at once', bareBatches, { within: 1.25 });

  const node = (...args) => measure(1, () => run(process.execPath, args, { env: world.env }));
  const [lists, empty] = await byTurns(
    40,
    () => node(CLI, 'ls'),
    () => node('-e', '0'),
  );
  compare('`tmux-claude ls`', lists, '`node -e 0`', empty, { within: 2.5 });
}

export async function sshFigures() {
  const sshd = await startSshd();
  const world = await roomyWorld();
  await addHost(world, sshd);
  const { projectPath } = await world.spawn({ environment: 'box', task: 'Hello.' });
  await world.settle('exec_1');

  world.home.write({ known_hosts: `${sshd.knownAs} ${sshd.hostKey.publicKey}\n` });
  const options = ['-F', '/dev/null', '-i', sshd.key.file, '-o', `UserKnownHostsFile=${world.home.path}/known_hosts`];
  const command = capture(projectPath.replace(/\/work\/.*/, '/tmux.sock'));
  const reads = await measure(1000, () => world.call('read', { instanceId: 'exec_1' }));
  const logins = await measure(20, () => run('ssh', [...options, sshd.url, ...command], { env: world.env }));
  compare('`read` over SSH', reads, 'one `ssh` per call', logins, { faster: 25 });
}
