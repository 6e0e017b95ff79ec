import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openTerminal } from '../../../world/terminal.ts';
import { eventually } from '../../../world/world.ts';
import { hasCloud, openCloud, SLOW } from './fixture.ts';

describe.skipIf(!hasCloud)('a VM', SLOW, () => {
  let google;
  let world;
  let cloud;
  beforeAll(async () => {
    google = await openCloud();
    ({ cloud } = google);
    world = await google.user();
    await world.run('vm create dev --spot');
  }, SLOW.timeout);
  afterAll(() => google.close());

  const instance = () => cloud.named('Instance', '-dev');
  const admits = (source, port = cloud.sshPort) => cloud.admits('-dev', source, port);

  test('lets in SSH from the caller alone, on the default network too, and has no identity', () => {
    expect(admits(cloud.callerAddress)).toBe(true);
    expect([admits('198.51.100.1'), admits('35.235.240.9'), admits(cloud.callerAddress, 3389)]).not.toContain(true);
    expect(instance().given.serviceAccount).toBeUndefined();
    expect(instance().given).toMatchObject({
      machineType: 'e2-standard-4',
      shieldedInstanceConfig: { enableSecureBoot: true, enableVtpm: true, enableIntegrityMonitoring: true },
      scheduling: { provisioningModel: 'SPOT', maxRunDuration: { seconds: 86_400 }, instanceTerminationAction: 'STOP' },
      metadata: { 'block-project-ssh-keys': 'TRUE', 'startup-script': expect.stringContaining("startup.sh' '1800'") },
    });
  });

  test('is reached by vm ssh, which passes on a command and its exit code, and by the command that it prints', async () => {
    expect(await world.cli(['vm', 'ssh', 'dev', '--', 'whoami; exit 7'])).toMatchObject({
      stdout: 'claude',
      exitCode: 7,
    });
    const { instanceId } = await world.status('dev');
    const { sshCommand } = await world.call('vm_ssh', { identifier: instanceId });
    expect(await world.run('vm ssh dev --print')).toBe(sshCommand);
    expect(sshCommand).toContain('StrictHostKeyChecking=yes');

    const terminal = openTerminal(world, ['vm', 'ssh', 'dev']);
    await terminal.shows('claude@');
    terminal.type('exit 5\n');
    await terminal.shows('exit code 5');
  });

  test("moves its firewall opening when the caller's address changes", async () => {
    const earlier = cloud.callerAddress;
    cloud.callerAddress = '203.0.113.99';
    expect(await world.run('vm ssh dev -- echo in')).toBe('in');
    expect([admits(earlier), admits(cloud.callerAddress)]).toEqual([false, true]);
    expect(instance().guest.boots).toBe(1);
  });

  test('that restarts under three agents resumes them', async () => {
    const root = await world.spawn({ environment: 'dev', task: 'Remember quince' });
    for (const _ of [1, 2]) await world.spawn({ role: 'manager', parentId: root.instanceId });
    await world.settle(root.instanceId);
    await instance().guest.stop();
    cloud.callerAddress = '203.0.113.100';
    await instance().guest.start(instance().given);

    await eventually(async () => (await world.call('events', { types: ['instance.resumed'] })).events.length === 3);
    await world.run('send exec_1', 'Still there?');
    await world.model.untilHeard('exec_1', 'Still there?');
    expect(world.model.heard('exec_1')).toContain('quince');
    for (const id of ['mgr_1_1', 'mgr_1_2']) await world.call('terminate', { instanceId: id });
  });

  test('that is preempted in mid-turn is started again, and the work goes on', async () => {
    await world.settle('exec_1');
    const turn = world.model.hold('exec_1');
    await world.run('send exec_1', 'A long task');
    await turn.reached;
    instance().guest.preemptedAt = new Date().toISOString();
    await instance().guest.stop();
    await world.model.untilHeard('exec_1', 'go on where you left off');
    await world.settle('exec_1');
  });

  test('that is stopped from outside is shown as stopped, with its instances paused', async () => {
    await world.sh('dev', 'echo kept > note');
    await instance().guest.stop();
    expect(await world.call('vm_status', { identifier: 'dev' })).toMatchObject({
      status: { status: 'stopped', publicIp: null, diskUsdPerMonth: 5 },
      sshCommand: null,
    });
    await world.untilActivity('exec_1', 'paused');
    expect((await world.cli(['up', '--env', 'dev', 'task'])).stderr).toContain('tmux-claude vm start dev');
  });

  test('that cannot start for want of capacity says so', async () => {
    cloud.exhaustedZones = ['us-central1-a'];
    const { exitCode, stderr } = await world.cli(['vm', 'start', 'dev']);
    cloud.exhaustedZones = [];
    expect([exitCode, stderr]).toEqual([3, expect.stringContaining('no machine of this type free')]);
  });

  test('whose instance was deleted from outside is shown as missing, and starts again on its disk', async () => {
    await cloud.delete(instance().id);
    expect(await world.status('dev')).toMatchObject({
      status: 'missing',
      note: expect.stringContaining('disk is kept'),
    });
    expect(await world.run('vm start dev')).toContain('Back: exec_1.');
    expect(await world.sh('dev', 'cat note')).toBe('kept');
  });

  test('that shows a new host key is refused, until the key is trusted', async () => {
    await instance().guest.sh('rm /etc/ssh/ssh_host_*; ssh-keygen -A');
    expect((await world.cli(['vm', 'ssh', 'dev', 'true'])).stderr).toContain('Host key verification failed');
    await world.run('vm stop dev');
    expect(await world.refusal('vm_start', { identifier: 'dev' })).toMatchObject({
      code: 'host_key_refused',
      next: expect.stringContaining('--trust-new-host-key'),
    });
    expect(await world.run('vm start dev --trust-new-host-key')).toContain('Back: exec_1.');
  });

  test('is neither stopped nor removed once it lacks our label', async () => {
    const { labels } = instance().given;
    instance().given.labels = {};
    const refusals = [
      await world.refusal('vm_stop', { identifier: 'dev' }),
      await world.refusal('vm_terminate', { identifier: 'dev', confirm: true, force: true }),
    ];
    instance().given.labels = labels;
    expect(refusals.map(({ code }) => code)).toEqual(['forbidden', 'forbidden']);
    expect(instance().guest.status).toBe('RUNNING');
  });

  test("is asked about with the caller's credentials, and never the hub's", async () => {
    const env = { GOOGLE_OAUTH_ACCESS_TOKEN: undefined };
    expect((await world.cli(['vm', 'stop', 'dev'], { env })).stderr).toContain('There are no Google credentials.');
    expect((await world.cli(['vm', 'list'], { env })).stdout).toMatch(/dev +unknown/);
    expect(instance().guest.status).toBe('RUNNING');
  });

  test('is not terminated while its work cannot be saved', async () => {
    await world.run('vm stop dev');
    cloud.exhaustedZones = ['us-central1-a'];
    const refusal = await world.refusal('vm_terminate', { identifier: 'dev', confirm: true });
    cloud.exhaustedZones = [];
    expect(refusal.code).toBe('unsaved_work');
    expect(cloud.all('Disk')).toHaveLength(1);
  });

  test('is deleted only by terminate, and only after a yes', async () => {
    expect((await world.refusal('env_remove', { name: 'dev' })).next).toContain('vm terminate dev');
    expect((await world.refusal('vm_terminate', { identifier: 'dev', confirm: false })).code).toBe('invalid_argument');
    expect(await world.cli(['vm', 'terminate', 'dev'])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('--yes'),
    });
    for (const [reply, ending] of [
      ['n', 'exit code 1'],
      ['y', 'exit code 0'],
    ]) {
      expect(cloud.all('Disk')).toHaveLength(1);
      const terminal = openTerminal(world, ['vm', 'terminate', 'dev']);
      await terminal.shows('Delete dev and its disk for good? [y/N]');
      terminal.type(`${reply}\n`);
      await terminal.shows(ending);
    }
    expect(cloud.all()).toEqual([]);
  });
});
