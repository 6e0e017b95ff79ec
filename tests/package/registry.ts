import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createReadStream, existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { packageFile } from '../../src/platform/files/package-root.ts';
import { listenOnLoopback } from '../../src/protocol/link/socket.ts';

const readJson = (...path) => JSON.parse(readFileSync(packageFile(...path), 'utf8'));

/**
 * An npm registry on loopback with the packages of our lockfile, served from where `npm ci` cached them.
 * Each package that is named in `hollow` also has a later patch with nothing in it, which an installation gets unless
 * it has a lockfile. That is packed in `folder`.
 */
export async function startRegistry({ hollow = [], folder = undefined } = {}) {
  const cache = execFileSync('npm', ['config', 'get', 'cache'], { encoding: 'utf8' }).trim();
  const packages = new Map();
  const server = createServer((request, response) => {
    const name = decodeURIComponent(request.url.slice(1));
    const [, wanted, version] = /^(.+)\/-\/.*?-(\d+\.\d+\.\d+.*)\.tgz$/.exec(name) ?? [];
    const tarball = packages.get(wanted)?.[version]?.cached;
    const versions = packages.get(name);
    if (tarball && existsSync(tarball)) createReadStream(tarball).pipe(response);
    else if (versions) response.end(JSON.stringify({ name, versions, 'dist-tags': {} }));
    else response.writeHead(404).end('{}');
  });
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}/`;
  const tarballOf = (name, version) => `${url}${name}/-/${name.split('/').at(-1)}-${version}.tgz`;

  for (const [path, locked] of Object.entries(readJson('package-lock.json').packages)) {
    if (!path || !locked.integrity) continue;
    const name = locked.name ?? path.split('node_modules/').at(-1);
    const { version, integrity } = locked;
    const hex = Buffer.from(integrity.replace('sha512-', ''), 'base64').toString('hex');
    const cached = join(cache, '_cacache', 'content-v2', 'sha512', hex.slice(0, 2), hex.slice(2, 4), hex.slice(4));
    const dist = { integrity, tarball: tarballOf(name, version) };
    const manifest = existsSync(packageFile(path, 'package.json')) ? readJson(path, 'package.json') : locked;
    const { hasInstallScript } = locked;
    packages.set(name, { ...packages.get(name), [version]: { ...manifest, name, dist, cached, hasInstallScript } });
  }
  for (const name of hollow) {
    const version = readJson('node_modules', name, 'package.json').version.replace(/\d+$/, '999');
    folder.write({ 'package/package.json': JSON.stringify({ name, version }) });
    const cached = join(folder.path, `${encodeURIComponent(name)}.tgz`);
    execFileSync('tar', ['-czf', cached, 'package'], { cwd: folder.path });
    const integrity = `sha512-${createHash('sha512').update(readFileSync(cached)).digest('base64')}`;
    const dist = { integrity, tarball: tarballOf(name, version) };
    packages.get(name)[version] = { name, version, dist, cached };
  }
  return { url, close: () => server.close().closeAllConnections() };
}
