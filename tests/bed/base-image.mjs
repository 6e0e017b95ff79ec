import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createReadStream, existsSync, readFileSync, realpathSync } from 'node:fs';
import { cp, mkdir, mkdtemp, rm, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { root } from '../../setup-scripts/ensure-built.mjs';
import { privateHost } from './private-engine.mjs';
import { mustRun } from './run-program.mjs';
import { isRoot, requireProgram, systemPath } from './system-packages.mjs';

const DEBIAN_SOURCES = ['/etc/apt/sources.list.d/debian.sources', '/etc/apt/sources.list'];

/** The Dockerfile's own base image where it can be had, else one made of Debian's packages and this machine's Node. */
export async function ensureBaseImage({ hasImage, pullImage }, engine, signal) {
  const usual = /^ARG BASE_IMAGE=(.+)$/m.exec(readFileSync(join(root, 'images', 'Dockerfile'), 'utf8'))[1];
  if (await hasImage(engine, usual)) return usual;
  const plan = bootstrapPlan();
  if (plan && (await hasImage(engine, plan.tag))) return plan.tag;
  // The private engine is for machines with no way to an image registry, so it does not look for one.
  if (!plan || engine.endpoint !== privateHost) {
    try {
      await pullImage(engine, usual, { progress: console.error, signal });
      return usual;
    } catch (error) {
      if (!plan || signal.aborted) throw error;
    }
  }
  await bootstrap(engine, plan, signal);
  return plan.tag;
}

function bootstrapPlan() {
  const sources = DEBIAN_SOURCES.find(existsSync);
  if (!isRoot || !sources) return undefined;
  const release = readFileSync('/etc/os-release', 'utf8');
  const suite = /^VERSION_CODENAME=(\w+)/m.exec(release)?.[1];
  if (!/^ID=debian$/m.test(release) || !suite) return undefined;
  const npmProgram = execFileSync('sh', ['-c', 'command -v npm'], { encoding: 'utf8' }).trim();
  const npm = dirname(dirname(realpathSync(npmProgram)));
  const inputs = [
    suite,
    process.version,
    readFileSync(sources, 'utf8'),
    readFileSync(join(npm, 'package.json'), 'utf8'),
  ];
  const hash = createHash('sha256').update(JSON.stringify(inputs)).digest('hex').slice(0, 12);
  return { sources, suite, npm, tag: `tmux-claude-test-base:${hash}` };
}

async function bootstrap(engine, { sources, suite, npm, tag }, signal) {
  await requireProgram('mmdebstrap', 'mmdebstrap', signal);
  console.error(`Making the base image ${tag}`);
  const scratch = await mkdtemp(join(tmpdir(), 'tmux-claude-base-'));
  try {
    const archive = join(scratch, 'base.tar');
    const options = { signal, env: { ...process.env, PATH: systemPath } };
    const flags = ['--quiet', '--variant=minbase', '--include=ca-certificates,libatomic1'];
    // A mirror may serve a snapshot whose Release file has expired.
    flags.push('--aptopt=Acquire::Check-Valid-Until "false"');
    await mustRun('mmdebstrap', [...flags, suite, archive, sources], options);

    const prefix = join(scratch, 'usr', 'local');
    await mkdir(join(prefix, 'bin'), { recursive: true });
    await cp(realpathSync(process.execPath), join(prefix, 'bin', 'node'));
    await cp(npm, join(prefix, 'lib', 'node_modules', 'npm'), { recursive: true, dereference: true });
    for (const name of ['npm', 'npx']) {
      await symlink(`../lib/node_modules/npm/bin/${name}-cli.js`, join(prefix, 'bin', name));
    }
    // The engine refuses an archive that names a folder twice.
    const additions = ['bin/node', 'bin/npm', 'bin/npx', 'lib/node_modules'].map((path) => `./usr/local/${path}`);
    const append = ['-rf', archive, '--owner=0', '--group=0', '--mode=a+rX', '-C', scratch];
    await mustRun('tar', [...append, ...additions], options);

    const [repo, version] = tag.split(':');
    const log = await text(
      await engine.docker.importImage(createReadStream(archive), { repo, tag: version, abortSignal: signal }),
    );
    if (log.includes('"error"')) throw new Error(`the base image could not be imported: ${log}`);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
