import type { Conflict } from '../../protocol/git.ts';
import type { Git } from '../git.ts';

/** Names each conflict from the index's unmerged entries: `<mode> <object> <stage>\t<path>`. */
export async function describeConflicts(git: Git, entries: string[]): Promise<Conflict[]> {
  const byPath = new Map<string, (string | undefined)[]>();
  for (const entry of entries) {
    const [, mode, object, stage, path] = /^(\d+) (\w+) ([123])\t(.+)$/s.exec(entry) ?? [];
    if (!path) continue;
    const stages = byPath.get(path) ?? [];
    // A submodule's commit is no blob to compare.
    stages[Number(stage) - 1] = mode === '160000' ? '' : object;
    byPath.set(path, stages);
  }
  const conflicts: Conflict[] = [];
  for (const [path, [base, ours, theirs]] of byPath) {
    const [hasBase, hasOurs, hasTheirs] = [base, ours, theirs].map((object) => object !== undefined);
    if (hasOurs && hasTheirs) {
      const isText = ours && theirs && !(await git.run(['diff', '--numstat', ours, theirs])).startsWith('-');
      conflicts.push({ path, kind: !isText ? 'binary' : hasBase ? 'content' : 'both_added' });
    } else conflicts.push({ path, kind: hasBase && (hasOurs || hasTheirs) ? 'deleted_and_edited' : 'renamed' });
  }
  return conflicts;
}

/** The conflicts that a merge has left in this worktree. */
export async function unmergedIn(git: Git): Promise<Conflict[]> {
  return describeConflicts(git, await git.list(['ls-files', '--unmerged', '-z']));
}
