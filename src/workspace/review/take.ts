import { randomUUID } from 'node:crypto';
import { lstatSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Conflict, listSome } from '../../contract/git.ts';
import type { Git } from '../git.ts';
import { changedPaths, land } from '../merging/land.ts';
import { trialMerge, trialMergeFrom } from '../merging/trial.ts';
import { snapshot } from '../snapshot.ts';
import { uncommittedFiles } from '../worktrees.ts';
import { type Comparison, compare, withoutCarried } from './carried.ts';

export interface Taken {
  status: 'merged' | 'applied' | 'up_to_date' | 'conflict' | 'refused';
  conflicts: Conflict[];
  refusal?: string;
}

export interface Offer {
  branch: string;
  tip: string;
  /** For a commit that stands in for the branch's history. */
  message: string;
}

/** Takes a hierarchy's branch into the operator's checkout. Unless that succeeds, nothing there changes. */
export async function take(git: Git, current: string, offer: Offer): Promise<Taken> {
  const head = await git.commitOf('HEAD');
  const comparison = await compare(git, offer.tip, head, tmpdir());
  if (!head || (await isStillUncommitted(git, comparison))) return applyToFiles(git, offer, comparison);

  const { commit, conflicts } = await mergedOnto(git, head, offer, comparison);
  if (!commit) return { status: 'conflict', conflicts };
  if (commit === head) return { status: 'up_to_date', conflicts };
  const landing = await land(git, current, head, commit);
  if (landing === 'landed') return { status: 'merged', conflicts };
  return {
    status: 'refused',
    conflicts,
    refusal: landing === 'moved' ? `${current} moved meanwhile.` : landing.refusal,
  };
}

async function mergedOnto(git: Git, head: string, { branch, tip, message }: Offer, comparison: Comparison) {
  if (comparison.snapshot)
    return withoutCarried(git, { tip, comparison, message, onto: head, scratch: tmpdir(), squash: false });
  if (comparison.fork === tip || comparison.fork === head)
    return { commit: comparison.fork === tip ? head : tip, conflicts: [] };
  const { tree, conflicts } = await trialMerge(git, head, tip, tmpdir());
  return {
    commit: tree && (await git.run(['commit-tree', tree, '-p', head, '-p', tip], `Merge branch '${branch}'`)),
    conflicts,
  };
}

async function isStillUncommitted(git: Git, { snapshot: carried }: Comparison): Promise<boolean> {
  if (!carried) return false;
  const uncommitted = new Set(await uncommittedFiles(git));
  const paths = await git.list([
    'diff-tree',
    '-r',
    '-z',
    '--root',
    '--no-commit-id',
    '--name-only',
    '--no-renames',
    carried,
  ]);
  return paths.some((path) => uncommitted.has(path));
}

/** Work that builds on uncommitted changes cannot be committed without them, so it joins them in the files. */
async function applyToFiles(git: Git, { branch, tip }: Offer, { base }: Comparison): Promise<Taken> {
  const { commit: files } = await snapshot(git, 'The working tree');
  const appliedRef = `refs/tmux-claude/applied/${branch}`;
  let trial = await trialMergeFrom(git, base, files, tip, tmpdir());
  // An earlier state of the branch may be in the files already, and clash with its own continuation.
  const applied = !trial.tree && (await git.commitOf(appliedRef));
  if (applied && (await git.isAncestor(applied, tip))) {
    const earlier = await trialMergeFrom(git, base, files, applied, tmpdir());
    if (earlier.tree === (await git.run(['rev-parse', `${files}^{tree}`])))
      trial = await trialMergeFrom(git, applied, files, tip, tmpdir());
  }
  const { tree, conflicts } = trial;
  if (!tree) return { status: 'conflict', conflicts };
  if ((await changedPaths(git, files, tree)).length === 0) return { status: 'up_to_date', conflicts };

  const isInTheWay = (path: string) => lstatSync(join(git.folder, path), { throwIfNoEntry: false })?.isFile();
  const ignored = (await changedPaths(git, files, tree, '--diff-filter=A')).filter(isInTheWay);
  if (ignored.length > 0)
    return { status: 'refused', conflicts, refusal: `It would overwrite the ignored ${listSome(ignored)}.` };

  const index = join(tmpdir(), `tmux-claude-index-${randomUUID()}`);
  try {
    const aside = git.with({ GIT_INDEX_FILE: index });
    await aside.run(['read-tree', files]);
    await aside.ask(['update-index', '-q', '--refresh']);
    await aside.run(['read-tree', '-m', '-u', files, tree]);
  } finally {
    rmSync(index, { force: true });
  }
  await git.run(['update-ref', appliedRef, tip]);
  return { status: 'applied', conflicts };
}
