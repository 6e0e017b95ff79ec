import { readFileSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { bash, say } from '../../../world/model.ts';
import { API_KEY, eventually } from '../../../world/world.ts';
import { hasCloud, newCloud } from './fixture.ts';
import { OWNER_TOKEN } from './stand-in/web-services.ts';

const commit = (file) => bash(`echo done > ${file} && git add -A && git commit -qm 'Add ${file}'`);

test.skipIf(!hasCloud)(
  'a hierarchy on a fresh Debian VM carries on after a stop, at a new address, and its work reaches the host',
  { timeout: 420_000 },
  async () => {
    const { world, cloud } = await newCloud({ vm: { image: undefined }, hasPulumi: false });
    const { model, repository } = world;
    const arrives = (file) =>
      eventually(() => repository.git('log', '--branches=tmux-claude', '--format=%s').includes(`Add ${file}`));

    const created = await world.cli(['vm', 'create', 'dev']);
    expect(created.stdout, created.stderr).toBe('dev is running. Use it with: tmux-claude up --env dev "task"');
    expect(created.stderr).toMatch(/Creating the disk.*Creating the instance.*Installing Claude Code/s);
    const before = await world.status('dev');

    model.plan('exec_1', commit('one.txt'), say('The first part is done.'));
    await world.run('up --env dev', 'Remember the word marmalade');
    await arrives('one.txt');
    await world.settle('exec_1');

    expect(await world.run('vm stop dev')).toBe('dev is stopped.');
    expect(world.guest('dev').status).toBe('TERMINATED');
    expect((await world.instance('exec_1')).activity).toBe('paused');
    expect(await world.run('vm list')).toMatch(/dev +stopped .*\$5\.00\/month/);

    expect(await world.run('vm start dev')).toContain('Back: exec_1.');
    expect((await world.status('dev')).publicIp).not.toBe(before.publicIp);
    model.plan('exec_1', commit('two.txt'), say('So is the second.'));
    await world.run('send exec_1', 'Go on');
    await arrives('two.txt');
    expect(model.heard('exec_1')).toMatch(/marmalade.*Go on/s);

    const holding = (secret) => world.files().filter((path) => readFileSync(path, 'latin1').includes(secret));
    expect(holding(API_KEY)).toEqual([expect.stringMatching(/credentials\/exec_1\.json$/)]);
    expect(holding(OWNER_TOKEN).map((path) => statSync(path).mode & 0o777)).toEqual([0o600]);
    expect(JSON.stringify(cloud.all().map(({ given }) => given))).not.toContain(API_KEY);

    await world.settle('exec_1');
    await world.sh('exec_1', 'echo unsaved > three.txt');
    await world.run('vm stop dev');
    expect(await world.run('vm terminate dev --yes')).toContain('Ended exec_1.');
    expect(repository.git('show', 'tmux-claude/exec_1:three.txt')).toBe('unsaved');
    expect(cloud.all()).toEqual([]);
    expect(await world.call('env_list')).toEqual({ environments: [] });
    expect(await world.call('vm_list', { includeTerminated: true })).toMatchObject({ summary: { terminated: 1 } });
  },
);
