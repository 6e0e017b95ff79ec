import { readFileSync, realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../../src/platform/files/package-root.ts';
import { dockerHost, findProgram } from '../../bed/components.ts';
import { bash } from '../../world/model.ts';
import { openTerminal } from '../../world/terminal.ts';
import { DEV_IMAGE, projectWorld } from './fixture.ts';
import { answerPackage, REGISTRY_TOKEN, startRegistry } from './registry.ts';

const corepack = findProgram('corepack');
const { version } = JSON.parse(readFileSync(packageFile('node_modules', 'pnpm', 'package.json'), 'utf8'));

test.skipIf(!dockerHost || !corepack)(
  'a pnpm workspace installs from a registry with a login in each worktree, and downloads each package once',
  { timeout: 400_000 },
  async () => {
    const world = await projectWorld();
    onTestFinished(() => world.close());
    const tools = [packageFile('node_modules', 'pnpm'), dirname(dirname(realpathSync(corepack)))];
    const registry = await startRegistry([answerPackage(world), ...tools]);
    world.home.write({ '.npmrc': registry.npmrc });
    const dependencies = { '@example/answer': '1.0.0' };
    const project = world.project({
      'tmux-claude.yaml': `image: ${DEV_IMAGE}\nsetup: pnpm install --no-lockfile --prefer-offline\ncheck: cd app && pnpm exec node .\n`,
      'package.json': JSON.stringify({ private: true, packageManager: `pnpm@${version}` }),
      'pnpm-workspace.yaml': 'packages: [app, library]\n',
      'library/package.json': JSON.stringify({ name: 'library', dependencies }),
      'library/index.js': 'module.exports = require("@example/answer");',
      'app/package.json': JSON.stringify({ name: 'app', dependencies: { library: 'workspace:*' } }),
      'app/index.js': 'console.log(`answer ` + require("library"));',
      '.gitignore': 'node_modules\n',
    });
    const env = {
      COREPACK_NPM_REGISTRY: registry.url,
      COREPACK_NPM_TOKEN: REGISTRY_TOKEN,
      COREPACK_INTEGRITY_KEYS: '0',
    };
    const network = ['--network', 'allowlist', '--network-allow', `localhost:${registry.port}`];

    const passed = ['--pass-file', '~/.npmrc', '--pass-env', Object.keys(env).join(',')];
    const { id, environment } = await world.up(project, [...network, ...passed], env);
    const { instanceId: child } = await world.spawn({ role: 'manager', parentId: id });
    const run = 'cd app && pnpm --version && node .';
    expect(await world.act(child, bash(run))).toContain(`${version}\nanswer 42`);
    expect(await world.sh(id, run)).toBe(`${version}\nanswer 42`);
    expect(await world.sh(id, 'stat -Lc %a ~/.npmrc; git status --short')).toBe('600');
    expect(JSON.stringify(await world.inspect(environment))).not.toContain(REGISTRY_TOKEN);
    const shell = openTerminal(world, ['env', 'shell', child]);
    shell.type('command -v pnpm\n');
    await shell.shows(`/${id}/bin/pnpm`);
    await world.sh(child, 'echo more >> README.md; git commit -qam More');
    expect(await world.call('git_merge', { instanceId: child })).toMatchObject({ status: 'merged' });
    await world.call('down', { instanceId: id });

    const next = await world.up(project, network, env);
    expect(await world.sh(next.id, 'node app')).toBe('answer 42');
    expect(registry.downloads.filter((name) => name !== 'corepack')).toEqual(['pnpm', '@example/answer']);
  },
);
