// npm runs this before packing, after `npm ci`, and in the clone that it makes to install from a git URL. It also
// tries to when a team's project links to an installed copy, which lacks this file: package.json allows for that.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './ensure-built.mjs';

const { npm_config_global, npm_config_location, npm_config_global_prefix, _PACOTE_NO_PREPARE_ } = process.env;

// `npm install --global <git URL>` prepares its temporary clone globally too. That installs none of the build's tools,
// and puts a link to the clone where the package is about to be unpacked. `bundleDependencies` in package.json makes
// npm hold back the other packages until this is put right. It also makes npm fail where an optional addon does not
// compile, so `prepack` leaves it out of tarballs.
if (_PACOTE_NO_PREPARE_ && (npm_config_global === 'true' || npm_config_location === 'global')) {
  const target = join(npm_config_global_prefix, 'lib', 'node_modules', 'tmux-claude');
  if (existsSync(target) && realpathSync(target) === realpathSync(root)) {
    unlinkSync(target);
    mkdirSync(target);
  }
  const here = ['--global=false', '--location=project', `--prefix=${root}`];
  execFileSync('npm', ['ci', ...here, '--include=dev', '--ignore-scripts'], { cwd: root, stdio: 'inherit' });
}

process.argv.push('--types');
await import('./build.mjs');
