import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { API_KEY } from '../../../world/world.ts';
import { hasCloud, newCloud, SLOW } from './fixture.ts';

const TOOLS = ['bulk_create', 'create', 'create_image', 'list', 'ssh', 'start', 'status', 'stop', 'terminate'];

describe.skipIf(!hasCloud)('the vm tools', SLOW, () => {
  test("are nine, and make several VMs in the user's own backend, reporting those that fail", async () => {
    const { world, cloud } = await newCloud();
    const { tools } = await (await world.connect({ args: ['--tools', 'vm'] })).listTools();
    expect(tools.map(({ name }) => name).sort()).toEqual(TOOLS.map((name) => `vm_${name}`));

    const backend = world.folder('backend').path;
    Object.assign(world.env, { PULUMI_BACKEND_URL: `file://${backend}`, PULUMI_CONFIG_PASSPHRASE: 'my own' });
    await world.run('env create pool-2 --kind local');
    expect(
      await world.call('vm_bulk_create', { namePrefix: 'pool', count: 3, allowSshFrom: ['203.0.113.0/24'] }),
    ).toMatchObject({
      ...{ success: true, created: 2, failed: 1, total: 3 },
      instances: ['pool-1', 'pool-3'].map((name) => ({ name, status: 'running', spot: true })),
      failures: [{ name: 'pool-2', error: expect.stringContaining('already is an environment') }],
    });
    await world.run('env rm pool-2');
    expect(await world.call('vm_list', { name: '-3' })).toMatchObject({ total: 1, summary: { running: 1 } });
    expect((await world.refusal('vm_create', { name: 'pool-1' })).code).toBe('already_exists');
    expect(readdirSync(join(backend, '.pulumi', 'stacks', 'tmux-claude')).join()).toMatch(
      /tc-[0-9a-f]{8}-pool-1\.json/,
    );
    expect(existsSync(join(world.state, 'pulumi', 'passphrase'))).toBe(false);

    const wrong = { PULUMI_CONFIG_PASSPHRASE: 'another' };
    expect((await world.cli(['vm', 'terminate', 'pool-3', '--yes'], { env: wrong })).stderr).toContain('passphrase');
    expect(await world.run('vm stop pool-3')).toBe('pool-3 is stopped.');
    expect(world.guest('pool-3').status).toBe('TERMINATED');

    const env = { PULUMI_BACKEND_URL: undefined, PULUMI_CONFIG_PASSPHRASE: undefined };
    expect((await world.cli(['vm', 'terminate', 'pool-1', '--yes'], { env })).exitCode).toBe(0);
    expect(cloud.all().filter(({ id }) => id.includes('pool-1'))).toEqual([]);
  });

  test('make a VM behind IAP that calls Vertex AI as an account which can do nothing else', async () => {
    const { world, cloud } = await newCloud({ light: true, variables: { CLAUDE_CODE_SKIP_VERTEX_AUTH: '1' } });
    Object.assign(cloud, { allowsGuestAttributes: false, serialLapses: 2 });
    const { instance, sshCommand } = await world.call('vm_create', {
      name: 'dev',
      iap: true,
      vertex: 'test-project/us-east5',
    });
    expect(instance).toMatchObject({ name: 'dev', status: 'running', instanceType: 'e2-standard-4', spot: false });
    expect(sshCommand).toContain('ProxyCommand=gcloud compute start-iap-tunnel');
    expect(cloud.admits('-dev', cloud.callerAddress, cloud.sshPort)).toBe(false);
    expect(await world.run('vm ssh dev -- whoami')).toBe('claude');

    const member = `serviceAccount:${cloud.named('Instance', '-dev').given.serviceAccount.email}`;
    const grants = cloud.all('IAMMember').map(({ given }) => [given.member, cloud.get(given.role).given.permissions]);
    expect(grants).toEqual([[member, ['aiplatform.endpoints.predict']]]);

    await world.spawn({ environment: 'dev' });
    const variables = await world.sh('dev', `tr '\\0' '\\n' < /proc/${await world.pidOf('exec_1')}/environ`);
    expect(variables.split('\n')).toEqual(
      expect.arrayContaining([
        'CLAUDE_CODE_USE_VERTEX=1',
        'ANTHROPIC_VERTEX_PROJECT_ID=test-project',
        'CLOUD_ML_REGION=us-east5',
      ]),
    );
    expect(variables).not.toContain(API_KEY);
    const asInstance = `export $(grep -z ^TMUX_CLAUDE_ /proc/${await world.pidOf('exec_1')}/environ | xargs -0)`;
    const bridge = `${asInstance}; ~/.tmux-claude/*/bin/tmux-claude bridge vm_stop '{"identifier":"dev"}' 2>&1 || true`;
    expect(await world.sh('dev', bridge)).toContain('exec_1 cannot call vm_stop');

    await world.call('vm_terminate', { identifier: 'dev', confirm: true });
    expect(cloud.all()).toEqual([]);
  });
});
