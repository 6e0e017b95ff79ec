import { readFileSync } from 'node:fs';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { packageFile } from '../../../../src/platform/files/package-root.ts';

const options = { bundle: true, packages: 'external', format: 'esm', platform: 'node', write: false, metafile: true };

/** The packages that a built program can come to load, at its start or later. */
async function packagesOf(program) {
  const { metafile } = await build({ ...options, entryPoints: [packageFile('dist', program)] });
  return Object.values(metafile.outputs).flatMap(({ imports }) => imports.map(({ path }) => path));
}

test('Pulumi is loaded by its own process, and never by the hub or the CLI', async () => {
  expect(await packagesOf('pulumi-job.js')).toContain('@pulumi/gcp/compute/instance.js');
  for (const program of ['hub.js', 'cli.js', 'frequent-commands.cjs'])
    expect((await packagesOf(program)).join()).not.toContain('@pulumi');
});

test('the Pulumi runner loads nothing of a provider', async () => {
  const entryPoints = ['serve-job.ts', 'run-job.ts'].map((file) => packageFile('src', 'environment', 'pulumi', file));
  const { metafile } = await build({ ...options, entryPoints, outdir: 'unused' });
  const loaded = Object.values(metafile.inputs).flatMap(({ imports }) => imports.map(({ path }) => path));
  expect(loaded).toContain('@pulumi/pulumi/automation/index.js');
  expect(loaded.filter((path) => /providers|gcp|google/.test(path))).toEqual([]);
});

test("Google's library is in no bundle, and is loaded only when it is needed", async () => {
  const { metafile } = await build({ ...options, entryPoints: [packageFile('dist', 'hub.js')] });
  const imports = Object.values(metafile.outputs).flatMap((output) => output.imports);
  expect(imports.filter(({ path }) => path === 'google-auth-library')).toMatchObject([{ kind: 'dynamic-import' }]);
  expect(readFileSync(packageFile('dist', 'LICENSES.txt'), 'utf8')).not.toMatch(/^== (google-auth-library|gaxios) /m);
});
