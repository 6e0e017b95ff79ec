import { cpSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { packageFile } from '../../src/platform/files/package-root.ts';
import { builtRelease } from '../bed/releases.mjs';

/** Installs a release in the world. Until `upgrade`, only it may be called: any other client would replace its hub. */
export function installRelease(world, commit) {
  const [built, installed] = [builtRelease(commit), join(world.root, 'installed')];
  cpSync(built, installed, {
    recursive: true,
    filter: (path) => !/^\/(node_modules|tests)$/.test(path.slice(built.length)),
  });
  symlinkSync(join(built, 'node_modules'), join(installed, 'node_modules'));
  const program = join(world.root, 'bin', 'tmux-claude');
  rmSync(program);
  symlinkSync(join(installed, 'dist', 'cli.js'), program);

  const cli = (args, variables = {}) =>
    execa(program, args, {
      cwd: world.repository.path,
      extendEnv: false,
      env: { ...world.env, ...variables },
      input: '',
    });
  const release = {
    cli,
    async call(name, input = {}, variables = {}) {
      const line = JSON.parse((await cli(['bridge', name, JSON.stringify(input)], variables)).stdout);
      return line.result ?? line;
    },
    async sh(name, script) {
      const { exitCode, stdout, stderr } = await release.call('env_exec', { name, command: ['sh', '-ec', script] });
      if (exitCode !== 0) throw new Error(`${script} exited with ${exitCode}: ${stderr}`);
      return stdout.trimEnd();
    },
    /** Puts today's package where the release was, as npm would, and gives it its first command. */
    upgrade() {
      rmSync(installed, { recursive: true });
      symlinkSync(packageFile(), installed);
      return cli(['ls']);
    },
  };
  return release;
}
