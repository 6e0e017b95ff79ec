import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect } from 'vitest';
import { newUnattendedWorld, startDeputySshd } from '../hub/deputy/fixture.ts';
import { eventually } from '../world/world.ts';
import { killHub, machine, thisMachine } from './machine.ts';
import { chaosScript, type Scenario } from './run.ts';
import { emergencyStop, freezeProcess, freezing } from './stops.ts';
import { startWire } from './wire.ts';

/** An executive and a manager under a deputy on an SSH host. Messages go down the link, and events come up it. */
export async function underDeputy(seed: number): Promise<Scenario> {
  const sshd = await startDeputySshd();
  const wire = await startWire({ host: '127.0.0.1', port: sshd.port });
  const options = { script: chaosScript(seed), variables: { TMUX_CLAUDE_RESTARTS: '20' } };
  const url = `ssh://${sshd.user}@127.0.0.1:${wire.port}`;
  const { world, deputy } = await newUnattendedWorld(options, { ...sshd, url });
  const own = thisMachine(await world.spawn());
  await world.spawn({ role: 'manager', parentId: 'exec_1' });
  const hosts = machine(own.run, join(deputy.home, '..'), process.execPath);
  const targets = ['exec_1', 'mgr_1_1'];

  let killed: number | undefined;
  const cut = async () => wire.cut();
  const faults: Scenario['faults'] = {
    'cut the link': cut,
    'cut the link twice': (random) => cut().then(() => setTimeout(100 + random.below(900)).then(cut)),
    'stall the link, then cut it': async (random) => {
      wire.stall();
      await setTimeout(random.below(1000)).then(cut);
    },
    'stall the link': (random) => setTimeout(random.below(2000), wire.stall()).then((release) => release()),
    "kill the host's hub": () => killHub(world),
    "kill the host's relay": () => hosts.killRelay(),
    'kill the deputy': async () => {
      // The next one may not have started yet.
      if (killed === deputy.pid()) return false;
      killed = deputy.pid();
      return process.kill(killed, 'SIGKILL');
    },
    "kill the deputy's relay": () => own.killRelay(),
    'freeze the deputy': freezing(() => freezeProcess(deputy.pid()), true),
    'emergency stop': emergencyStop(world, ['exec_1']),
    'kill an instance': (random) => own.killInstance(random.pick(targets)),
  };

  // Both ends keep only their last 10,000 events, so those are gathered as the run goes.
  const [there, here] = [new Map<number, string>(), [] as string[]];
  const words = ({ at, type, text }) => `${at} ${type} ${text}`;
  let cursor = 0;
  const gather = async () => {
    for (const line of readFileSync(join(deputy.home, 'store.jsonl'), 'utf8').split('\n').slice(1, -1))
      for (const { table, value } of JSON.parse(line))
        if (table === 'events' && value?.hierarchyId) there.set(value.sequence, words(value));
    for (let hasMore = true; hasMore; ) {
      const page = await world.call('events', { cursor, limit: 1000 });
      here.push(...page.events.filter(({ data }) => data?.deputy).map(words));
      ({ cursor, hasMore } = page);
    }
  };

  return {
    world,
    faults,
    targets,
    roots: ['exec_1'],
    alongside: async (step) => void (step % 10 === 9 && (await gather())),
    async checkRemains() {
      expect(await own.instances()).toEqual(targets);
      for (const id of targets)
        expect(world.repository.git('rev-parse', `tmux-claude/${id}`)).toBe(await world.sh(id, 'git rev-parse HEAD'));
      await world.call('down', { instanceId: 'exec_1' });
      await gather();
      expect(here.at(-1)).toContain('instance.terminated');
      expect(here).toEqual([...there].sort(([a], [b]) => a - b).map(([, text]) => text));

      await world.call('env_remove', { name: 'box' });
      await eventually(async () => (await hosts.processes()).length === 0, 'nothing runs on the SSH host');
    },
  };
}
