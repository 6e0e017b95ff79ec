import { randomUUID } from 'node:crypto';
import { copyFileSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { runOrThrow } from '../../platform/commands.ts';
import type { Git } from '../git.ts';

/** Runs `work` with an index of its own that starts as `commit`. The real index is not touched. */
export async function withScratchIndex<T>(
  git: Git,
  commit: string,
  scratch: string,
  work: (git: Git) => Promise<T>,
): Promise<T> {
  const index = join(scratch, `tmux-claude-index-${randomUUID()}`);
  try {
    const aside = git.with({ GIT_INDEX_FILE: index });
    await aside.run(['read-tree', commit]);
    return await work(aside);
  } finally {
    await runOrThrow(git.machine, 'rm', '-f', index);
  }
}

/** The copy is no newer than the index, since git tells by that time which entries it can trust. */
export function copyIndex(index: string, copy: string): void {
  const seconds = Math.floor(statSync(index).mtimeMs / 1000);
  copyFileSync(index, copy);
  utimesSync(copy, seconds, seconds);
}

/** A commit like `commit`, but with `paths` as they are in `source`. */
export async function withPathsFrom(
  git: Git,
  commit: string,
  source: string,
  paths: string[],
  scratch: string,
): Promise<string> {
  if (paths.length === 0) return commit;
  const wanted = new Set(paths);
  const fields = await git.list(['diff-tree', '-r', '-z', '--raw', '--no-renames', commit, source]);
  // Each change is `:<old mode> <new mode> <old id> <new id> <status>`, and then its path.
  const entries = fields.flatMap((field, index) => {
    const [, mode, , id] = field.split(' ');
    return index % 2 === 0 && wanted.has(fields[index + 1] ?? '') ? `${mode} ${id}\t${fields[index + 1]}\0` : [];
  });
  return withScratchIndex(git, commit, scratch, async (aside) => {
    await aside.run(['update-index', '-z', '--index-info'], entries.join(''));
    return aside.run(['commit-tree', await aside.run(['write-tree']), '-m', 'Some paths exchanged']);
  });
}
