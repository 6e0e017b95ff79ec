import { EventEmitter, once } from 'node:events';
import { devImageTag } from '../../src/environment/docker/image.ts';
import { say } from '../world/model.ts';
import { docker } from './baselines.ts';
import { roomyWorld } from './stage.ts';
import { compare, header, measure, ms, row } from './table.ts';

const ROUNDS = 10;
const FILES = 50_000;

/** From nothing until the model has its first request, which it answers at once. */
export async function upFigures() {
  const replies = new EventEmitter();
  const world = await roomyWorld({ script: () => replies.emit('reply') && say('ok') });
  await world.call('list');

  const up = async () => {
    const [replied, ended] = [once(replies, 'reply'), world.cli(['up', 'Hello.'], { reject: true })];
    await Promise.race([replied, ended.then(() => replied)]);
    return { ended };
  };
  const ups = await measure(ROUNDS, up, ({ ended }) => ended.then(() => world.clear()));

  const state = { hasCompletedOnboarding: true, projects: { '/tmp': { hasTrustDialogAccepted: true } } };
  const bare = async () => {
    const replied = once(replies, 'reply');
    const container = await docker().createContainer({
      Image: devImageTag(),
      Entrypoint: ['sh', '-c', 'echo "$0" > ~/.claude.json; tmux new-session -d claude Hello.; read -r _'],
      Cmd: [JSON.stringify(state)],
      Env: [
        `ANTHROPIC_BASE_URL=${world.model.url}`,
        'ANTHROPIC_AUTH_TOKEN=made-up',
        'CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1',
        'CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1',
      ],
      WorkingDir: '/tmp',
      OpenStdin: true,
      HostConfig: { NetworkMode: 'host', Init: true },
    });
    await container.start();
    await replied;
    return container;
  };
  const bares = await measure(ROUNDS, bare, (container) => container.remove({ force: true }));
  compare('`up`, until the first reply', ups, 'container start and bare `claude`', bares, { within: 1.75 });
}

/** The way in for a large repository: into a new container, and into one that has had it before. */
export async function largeRepositoryFigures() {
  const world = await roomyWorld();
  const file = (_, n) => [`d${n % 500}/f${n}.txt`, `File ${n}\n`.repeat(50)];
  world.repository.git('config', 'gc.auto', '0');
  world.repository.commit(Object.fromEntries(Array.from({ length: FILES }, file))).git('gc', '--quiet');
  await world.call('env_create', { name: 'kept' });

  header(`\`spawn\` on ${FILES.toLocaleString('en')} files`, 'Time');
  const time = async (name, input) => row(name, ms((await measure(1, () => world.spawn(input)))[0]));
  await time('A root, the first time in an environment', { environment: 'kept' });
  await time('A root, the second time there', { environment: 'kept' });
  await time('A child', { role: 'manager', parentId: 'exec_2' });
}
