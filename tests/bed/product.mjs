import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { root } from '../../setup-scripts/ensure-built.mjs';

/** The product's own Docker code, which Node 20 cannot import as TypeScript. */
export async function loadProduct() {
  const { build } = await import('esbuild');
  const outfile = join(root, 'node_modules', '.cache', `test-bed-${process.pid}.mjs`);
  const contents = ['discovery', 'image', 'job-log'].map((name) => `export * from './${name}.ts';`).join('\n');
  await build({
    stdin: { contents, resolveDir: join(root, 'src', 'environment', 'providers', 'docker') },
    outfile,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
  });
  try {
    return await import(pathToFileURL(outfile).href);
  } finally {
    await rm(outfile);
  }
}
