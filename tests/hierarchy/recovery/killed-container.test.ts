import { expect, test } from 'vitest';
import { deriveImage, dockerHost } from '../../bed/components.ts';
import { itsContainer } from '../../chaos/machine.ts';
import { newWorld } from '../../world/fixture.ts';
import { eventually } from '../../world/world.ts';

const BREAKABLE_SHELL = `USER root
RUN printf '#!/bin/dash\\n[ -e /tmp/broken ] && exit 1\\nexec /bin/dash "$@"\\n' > /bin/breakable \\
  && chmod 755 /bin/breakable && ln -sf breakable /bin/sh
USER claude`;

test.skipIf(!dockerHost)('a container that dies as it starts is given a rest after five starts in a row', async () => {
  const world = await newWorld({ environment: 'docker' });
  const spawned = await world.spawn({ image: await deriveImage(BREAKABLE_SHELL) });
  const machine = await itsContainer(world, spawned);
  const count = async (wanted) =>
    (await world.call('events', { limit: 1000 })).events.filter(({ type }) => type === wanted).length;

  await machine.kill();
  await eventually(async () => (await count('instance.resumed')) === 1);

  await machine.run(['touch', '/tmp/broken']);
  await machine.kill();
  const complaint = () => world.refusal('env_exec', { name: spawned.environment, command: ['true'] });
  await eventually(async () => (await count('environment.restarted')) > 1);
  await eventually(async () => JSON.stringify(await complaint()).includes('stops as soon as it is started'));
  expect(await count('environment.restarted')).toBe(1 + 5);
  expect((await world.instance('exec_1')).activity).toBe('unreachable');
});
