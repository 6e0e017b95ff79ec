import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { eventually } from '../../../world/world.ts';
import { hasCloud, newCloud, SLOW } from './fixture.ts';

const lockFile = (world) => world.files().find((path) => path.includes('/locks/') && path.endsWith('.json'));

/** Starts a command, and kills its Pulumi run once the cloud has acted and before Pulumi has heard of it. */
async function killDuring({ world, provider }, args, verb, kind) {
  const { reached, release } = provider.hold(verb, kind);
  const command = world.cli(args);
  await reached;
  const { pid } = JSON.parse(readFileSync(lockFile(world), 'utf8'));
  process.kill(-world.pulumiRun('dev'), 'SIGKILL');
  expect((await command).stderr).toContain('The Pulumi run for dev was interrupted.');
  release();
  return pid;
}

describe.skipIf(!hasCloud)('an interrupted', SLOW, () => {
  test('client and hub leave Pulumi running, whose lock is not broken, and create picks up after it', async () => {
    const { world, cloud, provider } = await newCloud();
    const { reached, release } = provider.hold('create', 'Disk');
    const client = world.cli(['vm', 'create', 'dev']);
    await reached;
    client.kill('SIGKILL');
    await client;
    const { pid } = JSON.parse(await world.run('hub status --json'));
    process.kill(pid, 'SIGKILL');

    const unlock = await world.cli(['vm', 'unlock', 'dev', '--force']);
    expect([unlock.exitCode, unlock.stderr]).toEqual([3, expect.stringContaining('still at work on dev')]);
    release();
    await eventually(() => cloud.named('Instance', '-dev')?.guest.status === 'RUNNING');
    expect((await world.status('dev')).note).toContain('Its creation did not finish');
    expect(await world.run('vm create dev')).toContain('dev is running.');
    expect(world.guest('dev').boots).toBe(1);
  });

  test('create is listed, names the lock, keeps its disk and is finished; an interrupted destroy leaves nothing', async () => {
    const google = await newCloud();
    const { world, cloud } = google;
    const creator = await killDuring(google, ['vm', 'create', 'dev', '--disk-size', '30'], 'create', 'Instance');
    expect(await world.run('vm list')).toMatch(/dev +running/);
    expect(await world.refusal('vm_create', { name: 'dev' })).toEqual({
      code: 'locked',
      message: expect.stringMatching(new RegExp(`locked by process ${creator} of .* That process is gone\\.$`)),
      next: 'Run `tmux-claude vm unlock dev`, and then the command again.',
    });
    expect(await world.run('vm unlock dev')).toContain(`Removed the lock of process ${creator}`);

    const disk = cloud.named('Disk', '-dev');
    const shrinking = await world.refusal('vm_create', { name: 'dev', diskSizeGb: 20 });
    expect(shrinking.message).toBe('That would replace the disk of dev, and lose what is on it.');
    const moving = await world.refusal('vm_create', { name: 'dev', zone: 'europe-west1-b' });
    expect(moving.message).toBe('dev was begun in test-project (us-central1-a), and cannot move.');
    await world.run('vm create dev');
    expect(cloud.all('Disk')).toEqual([disk]);
    expect([disk.given.size, world.guest('dev').boots]).toEqual([30, 1]);

    await killDuring(google, ['vm', 'terminate', 'dev', '--yes'], 'delete', 'Instance');
    expect(await world.status('dev')).toMatchObject({
      diskUsdPerMonth: 3,
      note: expect.stringContaining('termination'),
    });
    const lock = JSON.parse(readFileSync(lockFile(world), 'utf8'));
    writeFileSync(lockFile(world), JSON.stringify({ ...lock, hostname: 'elsewhere' }));
    expect((await world.cli(['vm', 'unlock', 'dev'])).stderr).toMatch(
      /on elsewhere.*cannot be seen from here.*--force/s,
    );
    await world.run('vm unlock dev --force');
    await world.run('vm terminate dev --yes');
    expect(cloud.all()).toEqual([]);
    expect(await world.run('vm list')).toContain('There is no VM.');
  });

  test('run whose engine lives on keeps its lock, even against --force', async () => {
    const { world, provider } = await newCloud();
    const { reached, release } = provider.hold('create', 'Disk');
    const command = world.cli(['vm', 'create', 'dev']);
    await reached;
    const { pid } = JSON.parse(readFileSync(lockFile(world), 'utf8'));
    process.kill(pid, 'SIGSTOP');
    try {
      process.kill(world.pulumiRun('dev'), 'SIGKILL');
      await command;
      const { stderr } = await world.cli(['vm', 'unlock', 'dev', '--force']);
      expect(stderr).toMatch(new RegExp(`locked by process ${pid} .* It is still running`));
      const stateFile = world.files().find((path) => /\/stacks\/tmux-claude\/[^/]+\.json$/.test(path));
      const before = readFileSync(stateFile, 'utf8');
      expect((await world.refusal('vm_terminate', { identifier: 'dev', confirm: true })).code).toBe('locked');
      expect([lockFile(world), readFileSync(stateFile, 'utf8')]).toEqual([expect.any(String), before]);
    } finally {
      process.kill(pid, 'SIGKILL');
      release();
    }
  });
});
