import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE_FOLDER } from './private-engine.mjs';
import { mustRun } from './run-program.mjs';
import { findProgram } from './system-packages.mjs';

/** The path of the last git whose `merge-tree` cannot do a real merge. */
export async function requireOldGit(signal) {
  const prefix = join(CACHE_FOLDER, 'old-git');
  const git = join(prefix, 'bin', 'git');
  if (existsSync(git)) return git;
  const micromamba = findProgram('micromamba');
  if (!micromamba) throw new Error('micromamba, which could install it, is not on the PATH.');
  console.error('Installing git 2.37');
  await mustRun(micromamba, ['create', '--quiet', '-y', '-p', prefix, '-c', 'conda-forge', 'git=2.37'], { signal });
  return git;
}
