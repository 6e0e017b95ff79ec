import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { packageFile } from '../../../../src/platform/files/package-root.ts';

/** The packages that a built program can come to load, at its start or later. */
async function packagesOf(program) {
  const options = { bundle: true, packages: 'external', format: 'esm', platform: 'node', write: false, metafile: true };
  const { metafile } = await build({ ...options, entryPoints: [packageFile('dist', program)] });
  return Object.values(metafile.outputs).flatMap(({ imports }) => imports.map(({ path }) => path));
}

test('Pulumi is loaded by its own process, and never by the hub or the CLI', async () => {
  expect(await packagesOf('pulumi-job.js')).toContain('@pulumi/gcp');
  for (const program of ['hub.js', 'cli.js', 'frequent-commands.cjs'])
    expect((await packagesOf(program)).join()).not.toContain('@pulumi');
});
