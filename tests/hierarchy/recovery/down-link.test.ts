import { expect, test } from 'vitest';
import { hasTmux, sshdProgram } from '../../bed/components.ts';
import { thisMachine } from '../../chaos/machine.ts';
import { addHost } from '../../environment/providers/ssh/host.ts';
import { startSshd } from '../../environment/providers/ssh/sshd.ts';
import { newWorld } from '../../world/fixture.ts';
import { useLightAgentOn } from '../../world/light-agent.ts';
import { eventually } from '../../world/world.ts';

test.skipIf(!sshdProgram)(
  'a link that is down holds up no other, and a pause is carried out when it is back',
  async () => {
    const sshd = await startSshd();
    useLightAgentOn(sshd);
    const world = await newWorld({ light: true });
    await addHost(world, sshd);
    const machine = thisMachine(await world.spawn({ environment: 'box' }));

    sshd.goDown();
    await world.untilActivity('exec_1', 'unreachable');
    await world.spawn({ task: 'Work elsewhere.' });
    await world.settle('exec_2');
    expect((await world.call('pause', { instanceId: 'exec_1' })).notices).toEqual([
      'box does not answer. The instances are stopped as soon as it does.',
    ]);
    expect(await machine.instances()).toEqual(['exec_1']);

    sshd.comeUp();
    await eventually(async () => (await machine.instances()).length === 0);
    expect((await world.call('resume', { instanceId: 'exec_1' })).resumed).toEqual(['exec_1']);
  },
);

test.skipIf(!hasTmux)('the hung tmux client of a killed relay does not outlast its environment', async () => {
  const world = await newWorld({ light: true });
  const machine = thisMachine(await world.spawn());
  process.kill(Number(await world.tmux('exec_1', "list-clients -F '#{client_pid}'")), 'SIGSTOP');
  await machine.killRelay();
  await eventually(() => world.call('read', { instanceId: 'exec_1' }).catch(() => false));
  await world.clear();
  await eventually(async () => (await machine.processes()).length === 0);
});
