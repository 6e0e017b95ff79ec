import { expect, test } from 'vitest';
import { STORY_TASK } from '../../src/demo/story.ts';
import { hasCloud, newCloud } from '../environment/gcp/fixture.ts';
import { OWNER_TOKEN } from '../environment/gcp/stand-in/web-services.ts';
import { expectOutcome, heldStory } from './story.ts';
import { fromVm, letVmReach } from './vm-network.ts';

test.skipIf(!hasCloud)(
  'with the host gone, a VM finishes the story, stops itself, and is fetched from in the morning',
  { timeout: 420_000 },
  async () => {
    const { begin, script } = heldStory();
    const { world, cloud } = await newCloud({ script, vm: { idleMinutes: 0.2 } });
    world.env.ANTHROPIC_BASE_URL = fromVm(world.model.url);
    await world.run('vm create dev');
    const guest = world.guest('dev');
    await letVmReach(guest, [world.model.url]);
    await world.run('up --env dev --unattended', STORY_TASK);
    await world.run('hub stop');
    expect(
      await guest.sh(
        `grep -rlF -e '${OWNER_TOKEN}' -e 'PRIVATE KEY' /home/claude/.tmux-claude/*/deputy --exclude='*.cjs' || true`,
      ),
    ).toBe('');

    begin();
    await world.untilStopped('dev');
    expect(world.repository.git('log', '--branches', '--format=%s')).toBe('Start');

    console.log(await expectOutcome(world));
    expect(guest).toMatchObject({ status: 'TERMINATED', boots: 2 });
    console.log(
      await world.run('events --last 200'),
      await world.run('usage'),
      Object.keys(cloud.named('Instance', '-dev')),
    );
    expect(await world.run('vm terminate dev --yes')).toContain('Ended exec_1');
  },
);
