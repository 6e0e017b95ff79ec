import { devImageTag } from '../../../src/environment/providers/docker/recipe.ts';
import { engine } from '../../environment/providers/docker/fixture.ts';
import { launchBrowser } from '../../fronts/dashboard/fixture.ts';
import { newUnattendedWorld } from '../../hub/deputy/fixture.ts';
import { startRedis } from '../../state/store/redis-server.ts';

/** Starts one of each kind of process and container that the tests use. */
export async function oneOfEach() {
  const [{ world }] = await Promise.all([newUnattendedWorld(), startRedis(), launchBrowser()]);
  const container = await engine.docker.createContainer({ Image: devImageTag(), Cmd: ['sleep', '600'] });
  await Promise.all([container.start(), world.spawn(), world.spawn({ unattended: false, environment: 'docker' })]);
  return { world, containerId: container.id };
}
