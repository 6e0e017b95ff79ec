import { describe, expect, test } from 'vitest';
import { dockerHost, hasTmux, sshdProgram } from '../bed/components.ts';
import { builtRelease, RELEASES } from '../bed/releases.mjs';
import { itsContainer, thisMachine } from '../chaos/machine.ts';
import { addHost } from '../environment/providers/ssh/host.ts';
import { startSshd } from '../environment/providers/ssh/sshd.ts';
import { installRelease } from '../upgrade/installed-release.ts';
import { newWorld, occurrences } from '../world/fixture.ts';
import { useLightAgentOn } from '../world/light-agent.ts';
import { eventually } from '../world/world.ts';
import { bareRelay } from './bare-relay.ts';

const FREEZE_RELAY = `require('net').connect(process.argv[1]).once('data', (greeting) => {
  process.kill(Number(String(greeting).split(' ')[1]), 'SIGSTOP');
  process.exit();
})`;

const freezeRelay = (machine, node = process.execPath) =>
  machine.run([node, '-e', FREEZE_RELAY, `${machine.folder}/relay.sock`]);

async function expectOneRelayAndNoLoss(world, machine, id) {
  await world.settle(id);
  expect(occurrences(world.model.heard(id), 'The task.')).toBe(1);
  expect((await machine.processes()).filter((line) => line.startsWith('}); '))).toHaveLength(1);
  const { events } = await world.call('events', { limit: 1000 });
  expect(events.filter(({ type }) => type === 'instance.crashed')).toEqual([]);
}

describe.skipIf(!hasTmux)('a frozen relay', () => {
  test.skipIf(!dockerHost || !sshdProgram)('is named and replaced, in Docker and over SSH', async () => {
    const sshd = await startSshd();
    useLightAgentOn(sshd);
    const world = await newWorld({ environment: 'docker', light: true });
    await addHost(world, sshd);
    const inDocker = await itsContainer(world, await world.spawn());
    const overSsh = thisMachine(await world.spawn({ environment: 'box' }));
    const story = async (machine, id, node) => {
      await freezeRelay(machine, node);
      const sent = await world.call('send', { instanceId: id, text: 'The task.' });
      const named = expect.stringContaining('its relay did not answer');
      expect(sent).toMatchObject({ delivery: 'held', reason: named });
      expect(await world.instance(id)).toMatchObject({
        activity: 'unreachable',
        reason: named,
      });
      await expectOneRelayAndNoLoss(world, machine, id);
    };
    await Promise.all([story(inDocker, 'exec_1', 'node'), story(overSsh, 'exec_2', process.execPath)]);
  });

  test.skipIf(!builtRelease(RELEASES[0]))('of an earlier release is replaced by the next hub', async () => {
    const world = await newWorld({ light: true });
    const old = installRelease(world, RELEASES[0]);
    const machine = thisMachine(
      await old.call('spawn', { role: 'executive', context: '', workDir: world.repository.path }),
    );
    await old.cli(['hub', 'stop']);
    await freezeRelay(machine);
    await old.upgrade();
    await world.call('send', { instanceId: 'exec_1', text: 'The task.' });
    await expectOneRelayAndNoLoss(world, machine, 'exec_1');
  });

  test('or a frozen pipe to it is replaced when the link is checked, and a sound one is left alone', async ({
    onTestFinished,
  }) => {
    const relay = await bareRelay(onTestFinished);
    const { connection } = relay;
    const pids = () => relay.relays().map(({ pid }) => pid);
    await relay.launch('a');
    const [instance] = relay.processesOf('a');
    const sound = await connection.relay();
    await connection.checkLink();
    expect(await connection.relay()).toBe(sound);

    const [frozen] = pids();
    process.kill(frozen, 'SIGSTOP');
    const unanswered = relay.call('halt', { instanceId: 'b' }).catch(({ message }) => message);
    await Promise.all([connection.checkLink(), connection.checkLink()]);
    expect(await unanswered).toBe('The link to box is down: its relay did not answer (silent for 3 s).');
    expect([connection.status, connection.refusal]).toEqual(['running', undefined]);
    const [second, ...others] = pids();
    expect([second === frozen, others]).toEqual([false, []]);

    (await connection.relay()).link.close();
    await connection.checkLink();
    const pipe = pids().find((pid) => pid !== second);
    process.kill(pipe, 'SIGSTOP');
    await connection.checkLink();
    await eventually(() => !pids().includes(pipe));
    expect(pids()).toContain(second);
    expect(relay.processesOf('a').map(({ pid }) => pid)).toEqual([instance.pid]);
  });
});
