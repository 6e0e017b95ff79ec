import { cpus } from 'node:os';
import { CLAUDE_CODE_VERSION } from '../../src/claude/version.ts';
import { createWorld } from '../world/world.ts';
import { bareClaude, dockerExec } from './baselines.ts';
import { conflictFigures } from './conflicts.ts';

const ROUNDS = { read: 300, exec: 40, send: 40, spawn: 10 };

async function measure(rounds, step, between = async () => {}) {
  const times = [];
  for (let round = 0; round < rounds; round++) {
    const start = performance.now();
    const result = await step(round);
    times.push(performance.now() - start);
    await between(result);
  }
  return times;
}

function row(name, times, baseline, baselineTimes) {
  const at = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
  const [ours, theirs] = [at(times, 0.5), at(baselineTimes, 0.5)];
  const ms = (value) => `${value.toFixed(value < 10 ? 1 : 0)} ms`;
  const ratio = ours < theirs ? `${(theirs / ours).toFixed(1)}× faster` : `${(ours / theirs).toFixed(2)}× as long`;
  console.log(`| ${[name, times.length, ms(ours), ms(at(times, 0.99)), baseline, ms(theirs), ratio].join(' | ')} |`);
}

if (!process.env.TEST_DOCKER_HOST) throw new Error('The benchmark needs a Docker engine.');
const world = await createWorld({ environment: 'docker' });
try {
  const { environment } = await world.spawn({ task: 'Hello.' });
  await world.settle('exec_1');
  console.log(
    `${cpus().length} × ${cpus()[0].model}, Node ${process.versions.node}, Claude Code ${CLAUDE_CODE_VERSION}\n`,
  );
  console.log('| Call | Rounds | Median | p99 | Baseline | Its median | Ratio |\n|---|---|---|---|---|---|---|');

  const exec = await dockerExec(world, environment);
  const capture = ['tmux', '-S', '/var/tmp/tmux-claude/tmux.sock', 'capture-pane', '-p', '-t', 'claude_exec_1:'];
  const reads = await measure(ROUNDS.read, () => world.call('read', { instanceId: 'exec_1' }));
  row('`read`', reads, 'one Docker exec', await measure(ROUNDS.exec, () => exec(capture)));

  const bare = await bareClaude(world, ROUNDS);
  const send = (round) => world.call('send', { instanceId: 'exec_1', text: `Message ${round}.` });
  row(
    '`send`, until confirmed',
    await measure(ROUNDS.send, send, () => world.settle('exec_1')),
    'a bare paste, until its hook',
    bare.sends,
  );

  const spawn = () => world.spawn({ role: 'specialist', parentId: 'exec_1' });
  const spawns = await measure(ROUNDS.spawn, spawn, ({ instanceId }) => world.call('terminate', { instanceId }));
  row('`spawn`, until ready', spawns, 'bare `claude` in tmux', bare.spawns);
} finally {
  await world.close();
}
await conflictFigures();
