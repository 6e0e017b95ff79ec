import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect } from 'vitest';
import { dockerHost } from '../bed/components.ts';
import { addHost } from '../environment/providers/ssh/host.ts';
import { scratchFolder, startSshd } from '../environment/providers/ssh/sshd.ts';
import { newWorld, occurrences } from '../world/fixture.ts';
import { containersOf, itsContainer, killHub, thisMachine } from './machine.ts';
import { chaosScript, type Scenario } from './run.ts';
import { emergencyStop, endlessFilter, freezeHub, freezing } from './stops.ts';
import { startWire } from './wire.ts';

const STEPS_PER_SPAWN = 13;

/** An executive and a manager in a container, and the same on an SSH host. `silences` adds stalls and freezes that never end. */
export async function dockerAndSsh(seed: number, { silences }: { silences: boolean }): Promise<Scenario> {
  const sshd = await startSshd();
  const socket = join(scratchFolder(), 'engine.sock');
  const wires = {
    docker: await startWire({ path: dockerHost.replace('unix://', '') }, socket),
    ssh: await startWire({ host: '127.0.0.1', port: sshd.port }),
  };
  const variables = {
    DOCKER_HOST: `unix://${socket}`,
    TMUX_CLAUDE_RESTARTS: '20',
    TMUX_CLAUDE_PHASE: '3',
    TMUX_CLAUDE_MAX_SPECIALISTS_PER_MANAGER: '50',
  };
  const world = await newWorld({ script: chaosScript(seed), variables });
  world.folder('state').write({ 'config.yaml': 'hangSeconds: 10' });
  await addHost(world, { ...sshd, url: `ssh://${sshd.user}@127.0.0.1:${wires.ssh.port}` });
  const spawned = [await world.spawn({ environment: 'docker' }), await world.spawn({ environment: 'box' })];
  for (const { instanceId } of spawned) await world.spawn({ role: 'manager', parentId: instanceId });
  const docker = await itsContainer(world, spawned[0]);
  const sides = [
    { name: 'Docker', machine: docker, wire: wires.docker, ids: ['exec_1', 'mgr_1_1'] },
    { name: 'SSH', machine: thisMachine(spawned[1]), wire: wires.ssh, ids: ['exec_2', 'mgr_2_1'] },
  ];

  const faults: Scenario['faults'] = { 'kill the hub': () => killHub(world) };
  const roots = ['exec_1', 'exec_2'];
  faults['freeze the hub'] = freezing(freezeHub(world), silences);
  faults['emergency stop'] = emergencyStop(world, roots);
  faults['emergency stop, with a git filter that never ends'] = endlessFilter(world, roots);
  faults['kill the container'] = () => docker.kill().catch(() => false);
  for (const { name, machine, wire, ids } of sides) {
    faults[`kill the relay (${name})`] = () => machine.killRelay();
    faults[`kill an instance (${name})`] = (random) => machine.killInstance(random.pick(ids));
    for (const part of ['relay', 'tmux'])
      faults[`freeze ${part} (${name})`] = freezing(() => machine.freeze(part), silences);
    // A frozen instance is only reported, and not replaced.
    faults[`freeze an instance (${name})`] = freezing((random) => machine.freeze(random.pick(ids)), false);
    faults[`cut the link (${name})`] = async () => wire.cut();
    faults[`stall the link (${name})`] = async (random) => {
      const release = wire.stall();
      if (!silences || random.below(4) > 0) await setTimeout(random.below(2000)).then(release);
    };
  }

  // A spawn that a fault cuts short may fail. It must then leave nothing, and otherwise just one instance.
  const specialists = new Map<string, string>();
  const unanswered = new Set<string>();
  const tried = new Set<number>();
  const spawnOne = async (step: number) => {
    if (step % STEPS_PER_SPAWN !== 1 || tried.has(step)) return;
    tried.add(step);
    const task = `Task <${step}>.`;
    const input = { role: 'specialist', parentId: `exec_${1 + (step % 2)}`, task };
    await world.spawn(input).then(
      ({ instanceId }) => specialists.set(instanceId, task),
      ({ code, message }) => {
        expect.soft(code, message).not.toBe('internal');
        if (code === 'hub_unavailable') unanswered.add(task);
      },
    );
  };

  return {
    world,
    faults,
    roots,
    targets: sides.flatMap(({ ids }) => ids),
    alongside: spawnOne,
    async checkRemains() {
      const { instances } = await world.call('list');
      for (const { instanceId, task } of instances) if (unanswered.delete(task)) specialists.set(instanceId, task);
      const ids = instances.map(({ instanceId }) => instanceId).sort();
      expect(ids.filter((id) => id.startsWith('spec'))).toEqual([...specialists.keys()].sort());
      for (const [id, task] of specialists) expect(occurrences(world.model.heard(id), task), id).toBe(1);
      expect((await Promise.all(sides.map(({ machine }) => machine.instances()))).flat().sort()).toEqual(ids);
      for (const { instanceId, branch } of instances)
        expect(world.repository.git('rev-parse', branch)).toBe(await world.sh(instanceId, 'git rev-parse HEAD'));

      for (const instanceId of this.roots) await world.call('down', { instanceId });
      await world.call('env_remove', { name: 'box' });
      expect(await containersOf(world)).toEqual([]);
      await expect.poll(() => sides[1].machine.processes(), { timeout: 60_000 }).toEqual([]);
    },
  };
}
