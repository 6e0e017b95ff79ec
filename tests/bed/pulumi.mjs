import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE_FOLDER } from './private-engine.mjs';
import { mustRun } from './run-program.mjs';
import { findProgram } from './system-packages.mjs';

/** The path of a Pulumi engine: the machine's own, else conda-forge's. No plugin is needed. */
export async function requirePulumi(signal) {
  const prefix = join(CACHE_FOLDER, 'pulumi');
  const cached = join(prefix, 'bin', 'pulumi');
  const found = findProgram('pulumi') ?? (existsSync(cached) ? cached : undefined);
  if (found) return found;
  const micromamba = findProgram('micromamba');
  if (!micromamba) throw new Error('neither pulumi nor micromamba, which could install it, is on the PATH.');
  console.error('Installing the Pulumi engine');
  await mustRun(micromamba, ['create', '--quiet', '-y', '-p', prefix, '-c', 'conda-forge', 'pulumi-core'], { signal });
  return cached;
}
