import { appendFileSync, cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { packageFile } from '../../src/platform/files/package-root.ts';

/** Another installation of the package: a later version, whose relay and deputy differ. Returns its CLI. */
export function installNewer(world) {
  const folder = world.folder('newer').write({ 'package.json': '{"type":"module"}' }).path;
  const dist = join(folder, 'dist');
  cpSync(packageFile('dist'), dist, { recursive: true });
  symlinkSync(packageFile('node_modules'), join(folder, 'node_modules'));
  for (const name of readdirSync(dist, { recursive: true }).filter((file) => /(\.js|commands\.cjs)$/.test(file))) {
    const path = join(dist, name);
    writeFileSync(path, readFileSync(path, 'utf8').replace(/version: "[\d.]+", time/, 'version: "99.0.0", time'));
  }
  for (const name of ['deputy.cjs', 'relay.cjs']) appendFileSync(join(dist, name), '\n// A later build.\n');
  return (...args) => execa(process.execPath, [join(dist, 'cli.js'), ...args], { env: world.env, extendEnv: false });
}
