import { expect, test } from 'vitest';
import { STORY_TASK } from '../../../src/fronts/demo/story.ts';
import { hasCloud, newCloud } from '../../environment/providers/gcp/fixture.ts';
import { OWNER_TOKEN } from '../../environment/providers/gcp/stand-in/web-services.ts';
import { eventually } from '../../world/world.ts';
import { expectOutcome, heldStory, startWebhook } from './story.ts';
import { fromVm, letVmReach } from './vm-network.ts';

test.skipIf(!hasCloud)(
  'with the host gone, a VM finishes the story over a reboot, stops itself, and is fetched from in the morning',
  { timeout: 600_000 },
  async () => {
    const { begin, reached, script } = heldStory();
    const { world, cloud } = await newCloud({ script });
    const webhook = await startWebhook();
    world.configure({ notify: { webhook: fromVm(webhook.url) } });
    world.env.ANTHROPIC_BASE_URL = fromVm(world.model.url);
    await world.run('vm create dev');
    const { guest, given } = cloud.named('Instance', '-dev');
    await letVmReach(guest, [world.model.url, webhook.url]);
    await world.run('up --env dev --unattended --budget-tokens 900M', STORY_TASK);
    await world.run('hub stop');
    const secrets = `-e '${OWNER_TOKEN}' -e 'PRIVATE KEY'`;
    expect(
      await guest.sh(`grep -rlF ${secrets} --exclude='*.cjs' /home/claude/.tmux-claude/*/deputy || [ $? = 1 ]`),
    ).toBe('');

    await reached;
    await guest.stop();
    await guest.start(given);
    await guest.skipWhileBusy();
    expect(guest.status).toBe('RUNNING');
    begin();
    await world.model.untilHeard('mgr_1_1', STORY_TASK);
    // Each step has a deadline of its own.
    for (const [id, text] of [
      ['spec_1_1_2', 'Write farewell.js.'],
      ['mgr_1_1', 'spec_1_1_2 has settled'],
      ['exec_1', 'Both files are merged.'],
    ])
      await world.model.untilHeard(id, text);
    await eventually(() => webhook.posts.length > 0);
    await guest.sh('until find /home/claude/.tmux-claude/*/deputy -name at-rest | grep -q .; do sleep 0.1; done');
    await eventually(() => guest.skip(31).then(() => guest.status === 'TERMINATED'), 'the VM stops itself');
    expect(webhook.posts).toMatchObject([{ occasion: 'finished', hierarchyId: 'exec_1' }]);
    expect(world.repository.git('log', '--branches', '--format=%s')).toBe('Start');

    expect(await expectOutcome(world)).toMatch(/Its environment dev is stopped\. Last known at/);
    expect(await world.run('budget exec_1')).toMatch(/Budget of exec_1: [1-9][\d,]* of 900,000,000 tokens/);
    expect(guest).toMatchObject({ status: 'TERMINATED', boots: 3 });
    expect(await world.run('events --last 200')).not.toMatch(/hierarchy\.finished.*instance\.(crashed|resumed)/s);

    expect(await world.call('send', { instanceId: 'spec_1_1_1', text: 'Good morning.' })).toMatchObject({
      delivery: 'delivered',
    });
    await world.model.untilHeard('spec_1_1_1', 'Good morning.');
    expect(await world.call('pause', { instanceId: 'exec_1' })).toMatchObject({ environmentStopped: true });
    expect(guest.status).toBe('TERMINATED');

    await world.call('pause', { instanceId: 'exec_1', hold: true });
    expect(await world.call('budget', { instanceId: 'exec_1', tokens: null })).toMatchObject({
      resumed: [],
      held: true,
    });
    expect((await world.call('send', { instanceId: 'exec_1', text: 'On hold.' })).delivery).toBe('held');
    await world.call('resume', { instanceId: 'exec_1' });
    await world.model.untilHeard('exec_1', 'On hold.');

    expect(await world.call('emergency_stop')).toMatchObject({ success: true, paused: ['exec_1'] });
    await world.call('send', { instanceId: 'exec_1', text: 'Under the stop.' });
    await eventually(() => guest.status === 'TERMINATED');
    expect((await world.call('resume_all')).resumed).toContain('exec_1');
    await world.model.untilHeard('exec_1', 'Under the stop.');
    expect(await world.run('vm terminate dev --yes')).toContain('Ended exec_1');
  },
);
