// The run that ../interrupted.test.ts breaks off. It starts things, writes down what they are, and never ends them.
import { spawn } from 'node:child_process';
import { renameSync, writeFileSync } from 'node:fs';
import { test } from 'vitest';
import { devImageTag } from '../../../src/environment/providers/docker/recipe.ts';
import { engine } from '../../environment/providers/docker/fixture.ts';
import { launchBrowser } from '../../fronts/dashboard/fixture.ts';
import { newUnattendedWorld } from '../../hub/deputy/fixture.ts';
import { startRedis } from '../../state/store/redis-server.ts';
import { createWorld } from '../../world/world.ts';

const { REPORT_FILE, WITH_EVERYTHING } = process.env;

async function oneOfEach() {
  const [{ world }] = await Promise.all([newUnattendedWorld(), startRedis(), launchBrowser()]);
  const { docker } = engine;
  const [own] = await Promise.all([
    docker
      .createContainer({ Image: devImageTag(), Cmd: ['sleep', '600'] })
      .then(async (made) => (await made.start()) && made),
    world.spawn(),
    world.spawn({ unattended: false, environment: 'docker' }),
  ]);
  return { world, containerId: own.id };
}

test('starts things', async () => {
  const { world, containerId } = WITH_EVERYTHING ? await oneOfEach() : { world: await createWorld() };
  const { storeId, pid: hub } = JSON.parse((await world.cli(['bridge', 'hub_status'])).stdout).result;
  // Neither its variables nor, once the worker is gone, its parent tell whose this is.
  spawn('/bin/sleep', ['600'], { env: {}, stdio: 'ignore' });
  writeFileSync(`${REPORT_FILE}.draft`, JSON.stringify({ worker: process.pid, hub, storeId, containerId }));
  renameSync(`${REPORT_FILE}.draft`, REPORT_FILE);
  await new Promise(() => {});
});
