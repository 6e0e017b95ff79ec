import { cpSync, existsSync, readdirSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { STORY_TASK, story } from '../../src/fronts/demo/story.ts';
import { packageFile } from '../../src/platform/files/package-root.ts';
import { dockerHost } from '../bed/components.ts';
import { lightImage } from '../world/light-agent.ts';
import { createWorld } from '../world/world.ts';
import { startRegistry } from './registry.ts';

const PATIENCE_MS = 400_000;

/** These double an installation's time. Only a team's project loads them, so only its installation gets the real ones. */
const PULUMI = ['@pulumi/gcp', '@pulumi/pulumi'];

/** An installation from git fetches every development tool. These are large, and the build uses none of them. */
const TEST_TOOLS = ['@anthropic-ai/claude-code', '@biomejs/biome', 'playwright-core', 'pnpm', 'vitest'];

describe.skipIf(!dockerHost)('installed outside the checkout', { timeout: PATIENCE_MS }, () => {
  let world;
  let whole;
  let withoutPulumi;
  let source;
  let tarball;

  const npm = (registry, cwd, ...args) =>
    execa('npm', args, {
      cwd,
      extendEnv: false,
      env: {
        PATH: [dirname(process.execPath), '/usr/bin', '/bin', '/usr/local/bin'].join(':'),
        HOME: world.env.HOME,
        npm_config_registry: registry.url,
        npm_config_loglevel: 'error',
        ...{ npm_config_audit: 'false', npm_config_fund: 'false', npm_config_update_notifier: 'false' },
        npm_config_prefer_offline: 'true',
        // Optional addons neither fetch Node's headers nor take the time to compile.
        npm_config_nodedir: dirname(dirname(process.execPath)),
        MAKE: 'true',
      },
    });

  async function expectItToWork(program, name) {
    const installed = dirname(dirname(realpathSync(program)));
    for (const file of ['images', 'setup-scripts/claude-dev-setup.sh', 'setup-scripts/vm/startup.sh', 'infra/index.js'])
      expect(existsSync(join(installed, file)), file).toBe(true);

    const run = (args, env = {}) =>
      execa(program, args, { cwd: world.repository.path, extendEnv: false, env: { ...world.env, ...env }, input: '' });
    expect((await run(['demo'], { TMPDIR: world.folder('tmp').path })).stdout).toContain('exec_1: done');
    await run(['up', STORY_TASK, '--name', name, '--image', await lightImage(), '--wait', '--rm']);
    expect(world.repository.git('ls-tree', '--name-only', `tmux-claude/${name}`)).toContain('farewell.js\ngreet.js');
    await run(['hub', 'stop']);
  }

  async function pack() {
    const packed = world.folder('packed').path;
    const checkout = join(packed, 'checkout');
    cpSync(source.path, checkout, { recursive: true });
    symlinkSync(packageFile('node_modules'), join(checkout, 'node_modules'));
    await npm(whole, checkout, 'pack', '--pack-destination', packed);
    expect(readFileSync(join(checkout, 'package.json'), 'utf8')).toBe(source.read('package.json'));
    rmSync(checkout, { recursive: true });
    return join(packed, readdirSync(packed)[0]);
  }

  beforeAll(async () => {
    world = await createWorld({ environment: 'docker', script: story });
    whole = await startRegistry();
    withoutPulumi = await startRegistry({ hollow: PULUMI, folder: world.folder('hollow') });
    source = world.folder('source').init();
    // Asked of the new repository, since a copy that came as a tarball has none of its own.
    const files = source.git(`--work-tree=${packageFile()}`, 'ls-files', '-z', '--others', '--exclude-standard');
    for (const file of files.split('\0').filter(Boolean)) cpSync(packageFile(file), join(source.path, file));
    const manifest = JSON.parse(source.read('package.json'));
    for (const name of TEST_TOOLS) delete manifest.devDependencies[name];
    source.commit({ 'package.json': `${JSON.stringify(manifest, null, 2)}\n` }, 'All');
    tarball = await pack();
  }, PATIENCE_MS);
  afterAll(async () => {
    for (const registry of [whole, withoutPulumi]) registry?.close();
    await world?.close();
  }, PATIENCE_MS);

  test('from a tarball, with no install script, as a program and as a typed library', async () => {
    const user = world.folder('user').write({
      'package.json': '{ "type": "module" }',
      'use.ts': `
        import type { ClaudeDevVm } from 'tmux-claude';
        import { createClient, Failure } from 'tmux-claude/client';
        export type Vm = ClaudeDevVm;
        const client = createClient();
        const ids: string[] = (await client.call('list', {})).instances.map(({ instanceId }) => instanceId);
        // @ts-expect-error: send needs a text
        const refusal = await client.call('send', { instanceId: 'exec_9' }).catch((error) => error);
        console.log(JSON.stringify([ids, refusal instanceof Failure && refusal.code]));
        await client.close();`,
    });
    await npm(withoutPulumi, user.path, 'install', '--ignore-scripts', tarball);
    expect(user.read('node_modules/tmux-claude/package.json')).not.toContain('"bundleDependencies":');
    const options = { cwd: user.path, extendEnv: false, env: world.env };
    await execa('tsc', ['--strict', '--skipLibCheck', '--module', 'nodenext', '--types', 'node', 'use.ts'], options);
    expect((await execa('node', ['use.js'], options)).stdout).toBe('[[],"invalid_argument"]');
    await expectItToWork(join(user.path, 'node_modules', '.bin', 'tmux-claude'), 'tarball');
  });

  test('globally, from a tarball, with no install script', async () => {
    const prefix = world.folder('global-tarball').path;
    await npm(whole, world.root, 'install', '--global', '--prefix', prefix, '--ignore-scripts', tarball);
    await expectItToWork(join(prefix, 'bin', 'tmux-claude'), 'global-tarball');
  });

  test("writes a team's project whose dependencies install and load", async () => {
    const [prefix, team] = [world.folder('global-tarball').path, join(world.root, 'team')];
    const program = join(prefix, 'bin', 'tmux-claude');
    if (!existsSync(program)) await npm(whole, world.root, 'install', '--global', '--prefix', prefix, tarball);
    const options = { extendEnv: false, env: world.env };
    await execa(program, ['vm', 'init-team', team], options);
    await npm(whole, team, 'install');
    // Outside Pulumi the program gets as far as asking for its config.
    const { stderr } = await execa('node', ['index.js'], { ...options, cwd: team, reject: false });
    expect(stderr).toMatch(/Missing required configuration variable '.*team'/);
  });

  test('from a git URL', async () => {
    const user = world.folder('git-user').write({ 'package.json': '{}' });
    await npm(withoutPulumi, user.path, 'install', `git+file://${source.path}`);
    await expectItToWork(join(user.path, 'node_modules', '.bin', 'tmux-claude'), 'git');
  });

  test('globally, from a git URL', async () => {
    const prefix = world.folder('global-git').path;
    await npm(withoutPulumi, world.root, 'install', '--global', '--prefix', prefix, `git+file://${source.path}`);
    await expectItToWork(join(prefix, 'bin', 'tmux-claude'), 'global-git');
  });
});
