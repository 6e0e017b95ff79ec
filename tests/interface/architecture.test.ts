import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { packageFile } from '../../src/platform/files/package-root.ts';
import { hasTmux } from '../bed/components.ts';
import { newWorld } from '../world/fixture.ts';

/** Writes the page's new files into `copy`, and makes the changes of its diffs there. */
function applyExamples(copy) {
  const page = readFileSync(packageFile('docs', 'architecture.md'), 'utf8');
  for (const [, language, path, text] of page.matchAll(/^```(ts|diff)\n ?\/\/ (\S+)\n(.*?)^```/gms)) {
    if (language === 'ts') copy.write({ [path]: text });
    for (const hunk of language === 'diff' ? text.split(' …\n') : []) {
      const [before, after] = [/^\+.*\n/gm, /^-.*\n/gm].map((other) => hunk.replace(other, '').replace(/^./gm, ''));
      expect(copy.read(path)).toContain(before);
      copy.write({ [path]: copy.read(path).replace(before, after) });
    }
  }
}

describe.skipIf(!hasTmux)('the examples in docs/architecture.md', () => {
  test('compile, and give a working operation and provider', async () => {
    const world = await newWorld({ light: true });
    const copy = world.folder('copy');
    for (const name of ['src', 'setup-scripts', 'package.json', 'tsconfig.json'])
      cpSync(packageFile(name), join(copy.path, name), { recursive: true });
    symlinkSync(packageFile('node_modules'), join(copy.path, 'node_modules'));
    applyExamples(copy);
    await execa(packageFile('node_modules', '.bin', 'tsc'), { cwd: copy.path });
    await execa(process.execPath, ['setup-scripts/build.mjs'], { cwd: copy.path });

    const options = { cwd: world.repository.path, env: world.env, extendEnv: false, input: '' };
    const cli = async (...args) =>
      (await execa(process.execPath, [join(copy.path, 'dist/cli.js'), ...args], options)).stdout;
    await cli('env', 'create', 'slow', '--kind', 'nice');
    await cli('up', 'A task.', '--env', 'slow');
    await world.settle('exec_1');
    expect(await cli('env', 'exec', 'exec_1', '--', 'nice')).toBe('19');
    expect(JSON.parse(await cli('bridge', 'count_unread', '{"instanceId":"exec_1"}')).result).toEqual({ unread: 0 });
  });
});
