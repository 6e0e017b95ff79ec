import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasTmux } from '../../bed/components.ts';
import { killHub, thisMachine } from '../../chaos/machine.ts';
import { occurrences, sharedWorld } from '../../world/fixture.ts';
import { bash, say, tool } from '../../world/model.ts';
import { eventually } from '../../world/world.ts';

const GO_ON = 'go on where you left off';

describe.skipIf(!hasTmux)('recovery', () => {
  const nextWorld = sharedWorld();
  let world;

  /** A new hierarchy whose root has a manager. */
  async function start(settings = '') {
    world = await nextWorld();
    world.repository.write({ 'tmux-claude.yaml': `restarts: 1\n${settings}` });
    const spawned = await world.spawn();
    const { instanceId: child } = await world.spawn({ role: 'manager', parentId: spawned.instanceId });
    return { root: spawned.instanceId, child, machine: thisMachine(spawned), model: world.model };
  }
  const tell = (instanceId, text) => world.call('send', { instanceId, text });
  const eventsOf = async (id) =>
    (await world.call('events', { limit: 1000 })).events.flatMap(({ type, instanceId }) =>
      instanceId === id ? type : [],
    );

  test('resumes a killed instance unnoticed by its parent, until it crashes too often in a row', async () => {
    const { root, child, machine, model } = await start();
    const first = model.hold(child);
    model.plan(child, say('Done after all.'));
    await tell(child, 'The task.');
    await first.reached;
    // Else the task may not be in the transcript yet, and would be typed again.
    await eventually(async () => (await world.instance(child)).unreadMessages === 0);
    await machine.killInstance(child);
    await world.settle(root);
    expect([occurrences(model.heard(child), 'The task.'), occurrences(model.heard(child), GO_ON)]).toEqual([1, 1]);
    expect(model.heard(root)).toContain('Done after all.');
    expect(occurrences(model.heard(root), 'from tmux-claude]')).toBe(1);

    const turns = [model.hold(child), model.hold(child)];
    await tell(child, 'A deadly task.');
    for (const turn of turns) await turn.reached.then(() => machine.killInstance(child));
    await model.untilHeard(root, `${child} is dead. Claude Code was killed by signal 9. It was resumed once`);
    expect((await world.instance(child)).activity).toBe('dead');
    expect((await eventsOf(child)).filter((type) => /crashed|resumed|abandoned/.test(type))).toEqual(
      ['crashed', 'resumed', 'crashed', 'resumed', 'crashed', 'abandoned'].map((verb) => `instance.${verb}`),
    );

    await world.call('restart', { instanceId: child });
    await world.settle(root);
    await world.call('down', { instanceId: root });
  });

  test('starts an instance afresh whose transcript got no further than its title', async () => {
    const { root, child, model } = await start();
    await tell(child, 'Never written.');
    await world.settle(root);
    await world.call('pause', { instanceId: root });
    const projects = join(world.home.path, '.claude', 'projects');
    const transcript = readdirSync(projects, { recursive: true }).find((path) =>
      new RegExp(`${child.replaceAll('_', '-')}/[^/]+jsonl$`).test(path),
    );
    writeFileSync(join(projects, transcript), `${JSON.stringify({ type: 'custom-title', customTitle: child })}\n`);

    await tell(child, 'The next task.');
    await model.untilHeard(child, 'The next task.');
    await world.call('down', { instanceId: root });
  });

  test('learns from the transcript of a turn that ended while there was no relay', async () => {
    const { root, child, machine, model } = await start();
    const turn = model.hold(child, say('Said to nobody.'));
    await tell(child, 'The task.');
    await turn.reached;
    const { pid } = await world.call('hub_status');
    process.kill(pid, 'SIGSTOP');
    try {
      await eventually(() => machine.killRelay());
      turn.release();
      const search = ['grep', '-rl', 'Said to nobody.', `${world.home.path}/.claude/projects`];
      await eventually(() => machine.run(search));
    } finally {
      process.kill(pid, 'SIGCONT');
    }
    await model.untilHeard(root, `Last message of ${child}: Said to nobody.`);
    await world.call('down', { instanceId: root });
  });

  test('completes a spawn once, whenever the hub is killed under it', async () => {
    const { root, child, model } = await start();
    const children = async () => (await world.call('list', { parentId: child })).instances;
    for (const [made, moment] of ['initializing', 'active'].entries()) {
      const result = world.act(child, tool('spawn', { role: 'specialist', context: '', task: `Task ${made}.` }));
      await eventually(async () => ['active', moment].includes((await children())[made]?.status));
      await killHub(world);
      await world.call('hub_status');
      const { instanceId } = JSON.parse(await result);
      await world.settle(root);
      expect((await children()).slice(made)).toMatchObject([{ instanceId }]);
      expect(occurrences(model.heard(instanceId), `Task ${made}.`)).toBe(1);
    }
    await world.call('down', { instanceId: root });
  });

  test('reports an instance that shows no sign of life', async () => {
    const { root, child, model } = await start('stallSeconds: 2');
    const turn = model.hold(child, bash('true'));
    await tell(child, 'Think.');
    const waited = JSON.parse(await world.act(root, tool('wait', { instanceIds: [child] })));
    expect(waited.attention).toEqual([
      { instanceId: child, activity: 'busy', reason: 'It has shown no sign of life for over 2 s.' },
    ]);
    expect(await eventsOf(child)).toContain('instance.stalled');
    turn.release();
    await eventually(async () => (await world.instance(root)).settled);
    await world.call('down', { instanceId: root });
  });
});
