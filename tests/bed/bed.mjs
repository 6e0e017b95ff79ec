import { execFileSync } from 'node:child_process';
import { ensureBaseImage } from './base-image.mjs';
import { requireOldGit } from './old-git.mjs';
import { loadProduct } from './product.mjs';
import { requirePulumi } from './pulumi.mjs';
import { requireSshd, sshdHasTerminals } from './sshd.mjs';
import { requireProgram } from './system-packages.mjs';
import { openTestEngine } from './test-engine.mjs';
import { ensureVmImages } from './vm-images.mjs';

const PROGRAMS = [
  { program: 'git', debianPackage: 'git', suites: 'the suites that need git' },
  { program: 'tmux', debianPackage: 'tmux', suites: 'the suites of the local environment' },
  { program: 'ps', debianPackage: 'procps', suites: 'the suites that list processes' },
  { program: 'redis-server', debianPackage: 'redis-server', suites: 'the suites of the Redis store' },
  { program: 'ssh', debianPackage: 'openssh-client', suites: 'the SSH suites' },
  { program: 'chromium', debianPackage: 'chromium', suites: "the dashboard's page" },
  ...['zsh', 'fish', 'tcsh'].map((shell) => ({ program: shell, debianPackage: shell, suites: `SSH through ${shell}` })),
];

/** Brings up the real components. `variables` tell the tests where they are; `gaps` say what could not be had. */
export async function openBed({ serving, signal }) {
  const bed = { variables: {}, gaps: [], close: async () => {} };
  const attempt = (suites, provide) =>
    provide().catch((error) => {
      signal.throwIfAborted();
      bed.gaps.push({ suites, reason: error.message });
    });

  try {
    for (const { program, debianPackage, suites } of PROGRAMS) {
      await attempt(suites, () => requireProgram(program, debianPackage, signal));
    }
    await attempt('the SSH suites', () => requireSshd(signal));
    if (!sshdHasTerminals)
      bed.gaps.push({ suites: 'terminals over SSH', reason: 'only root can open them, since /dev/pts has no group.' });
    const product = await loadProduct();
    await attempt('the suites that need Docker', async () => {
      const { engine, stop } = await openTestEngine(product, { serving, signal });
      if (stop) bed.close = stop;
      bed.variables = await prepareImages(product, engine, signal);
    });
    await attempt('the VM suites', async () => {
      const { TEST_DOCKER_HOST, TEST_BASE_IMAGE } = bed.variables;
      if (!TEST_DOCKER_HOST) throw new Error('their VMs are containers, and there is no Docker engine.');
      const engine = await product.findEngine({ DOCKER_HOST: TEST_DOCKER_HOST });
      const TEST_PULUMI = await requirePulumi(signal);
      Object.assign(bed.variables, { TEST_PULUMI, ...(await ensureVmImages(product, engine, TEST_BASE_IMAGE)) });
    });
    await attempt('trial merges on an old git', async () => {
      bed.variables.TEST_OLD_GIT = await requireOldGit(signal);
    });
    return bed;
  } catch (error) {
    await bed.close();
    throw error;
  }
}

async function prepareImages(product, engine, signal) {
  const sources = {
    baseImage: process.env.TEST_BASE_IMAGE || (await ensureBaseImage(product, engine, signal)),
    npmRegistry: execFileSync('npm', ['config', 'get', 'registry'], { encoding: 'utf8' }).trim(),
    caBundle: process.env.NODE_EXTRA_CA_CERTS,
  };
  // From the engine's cache this takes a moment, and says nothing.
  const isFirstBuild = !(await product.hasImage(engine, product.devImageTag()));
  const progress = (line) => isFirstBuild && /^(Building the|==>)/.test(line) && console.error(line);
  await product.buildDevImage(engine, sources, { progress, signal });
  return {
    TEST_DOCKER_HOST: engine.endpoint,
    TEST_BASE_IMAGE: sources.baseImage,
    TEST_NPM_REGISTRY: sources.npmRegistry,
    ...(sources.caBundle && { TEST_CA_BUNDLE: sources.caBundle }),
  };
}
