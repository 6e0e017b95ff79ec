import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { type Conflict, listSome } from '../../protocol/git.ts';
import type { BranchNotes } from '../../state/store/records.ts';
import type { Git } from '../git.ts';
import { changedPaths, halfDone, land } from '../merging/land.ts';
import { trialMerge, trialMergeFrom } from '../merging/trial.ts';
import { snapshot } from '../saving/snapshot.ts';
import { uncommittedFiles } from '../workspace/worktrees.ts';
import { type Comparison, compareWithCheckout } from './carried.ts';
import { withoutCarried } from './replay.ts';
import { withScratchIndex } from './scratch-index.ts';

export interface Taken {
  status: 'merged' | 'applied' | 'up_to_date' | 'conflict' | 'refused';
  conflicts: Conflict[];
  refusal?: string;
  /** For the branch's notes, if anything was taken. */
  taken?: BranchNotes['taken'];
}

export interface MergeOffer {
  branch: string;
  tip: string;
  notes: BranchNotes;
  /** For a commit that stands in for the branch's history. */
  message: string;
  scratch: string;
}

/** Takes a hierarchy's branch into the operator's checkout. Unless that succeeds, nothing there changes. */
export async function take(git: Git, current: string, offer: MergeOffer): Promise<Taken> {
  const head = await git.commitOf('HEAD');
  const comparison = await compareWithCheckout(git, offer.tip, offer.notes, offer.scratch);
  if (!head || (await isStillUncommitted(git, comparison))) return applyToFiles(git, offer, comparison);

  const { commit, conflicts } = await mergedOnto(git, head, offer, comparison);
  if (!commit) return { status: 'conflict', conflicts };
  if (commit === head) return { status: 'up_to_date', conflicts };
  const landing = await land(git, current, head, commit);
  if (landing === 'landed') return { status: 'merged', conflicts, taken: { tip: offer.tip, as: commit } };
  return {
    status: 'refused',
    conflicts,
    refusal: landing === 'moved' ? `${current} moved meanwhile.` : landing.refusal,
  };
}

async function mergedOnto(
  git: Git,
  head: string,
  { branch, tip, message, scratch }: MergeOffer,
  comparison: Comparison,
) {
  const { carried, fork } = comparison;
  if (carried) return withoutCarried(git, { tip, comparison, message, scratch, onto: head, squash: false });
  if (fork === tip || fork === head) return { commit: fork === tip ? head : tip, conflicts: [] };
  const { tree, conflicts } = await trialMerge(git, head, tip, scratch);
  return {
    commit: tree && (await git.run(['commit-tree', tree, '-p', head, '-p', tip], `Merge branch '${branch}'`)),
    conflicts,
  };
}

async function isStillUncommitted(git: Git, { carried }: Comparison): Promise<boolean> {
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
async function applyToFiles(git: Git, { tip, scratch }: MergeOffer, { base }: Comparison): Promise<Taken> {
  const { commit: files } = await snapshot(git, 'The working tree');
  const { tree, conflicts } = await trialMergeFrom(git, base, files, tip, scratch);
  if (!tree) return { status: 'conflict', conflicts };
  if ((await changedPaths(git, files, tree)).length === 0) return { status: 'up_to_date', conflicts };

  const isInTheWay = (path: string) => lstatSync(join(git.folder, path), { throwIfNoEntry: false })?.isFile();
  const ignored = (await changedPaths(git, files, tree, '--diff-filter=A')).filter(isInTheWay);
  if (ignored.length > 0)
    return { status: 'refused', conflicts, refusal: `It would overwrite the ignored ${listSome(ignored)}.` };

  await withScratchIndex(git, files, scratch, async (aside) => {
    await aside.ask(['update-index', '-q', '--refresh']);
    await aside.run(['read-tree', '-m', '-u', files, tree]).catch(halfDone(git.folder));
  });
  return { status: 'applied', conflicts, taken: { tip } };
}
