import { basename, dirname } from 'node:path';
import { KeyedMutex } from '../../platform/async/keyed-mutex.ts';
import { Failure, toFailure } from '../../platform/failure.ts';
import type { GitWorkspaceRecord, Place } from '../../state/store/records.ts';
import { byInstance, type Git } from '../git.ts';
import type { HierarchyRepository } from '../repository.ts';
import { unsavedRepositories } from '../workspace/submodules.ts';
import { addedWorktrees } from '../workspace/worktrees.ts';
import { branchOf } from './fetch-out.ts';
import { checkpoint, emptyRepositories, snapshot } from './snapshot.ts';

interface Worktree {
  root: string;
  /** Null in one that an agent added. */
  branch: string | null;
  /** The branch after which work is named that has to be kept aside. */
  owner: string;
}

/**
 * Puts all that is in these places on a branch, and has `save` bring it to the host: first what is committed, then each
 * place as soon as it is done, so that one which hangs holds back no other. The failure of a place is returned, not
 * thrown. Unless `final`, it only finds out whether it could.
 */
export async function rescuePlaces(
  repository: HierarchyRepository,
  places: Place[],
  final: boolean,
  save: () => Promise<string[]>,
) {
  const notices: string[] = [];
  const failures: Failure[] = [];
  // Saving and keeping aside both change the record.
  const turns = new KeyedMutex();
  let lastSave = Promise.resolve<string[]>([]);
  const saveNow = () => {
    lastSave = turns.runShared('record', 'save', save);
    return lastSave.catch(() => {});
  };

  const rescue = async ({ root, branch, owner }: Worktree) => {
    if (!(await repository.hasFolder(root))) return;
    const git = repository.there.in(root);
    const message = byInstance(
      `Save uncommitted changes of ${basename(root)}`,
      branchOf(repository.record, owner)?.savedAs,
    );
    const commit = final ? await checkpoint(git, branch, message) : (await snapshot(git, message)).commit;
    const isSaved = branch !== null && commit === repository.record.saved[`refs/heads/${branch}`];
    if (final && !isSaved) {
      await turns.run('record', async () => {
        if (!(await isHeld(git, branch, commit)))
          notices.push(await keepAside(repository, owner, commit, branch ?? root));
      });
      await saveNow();
    }
    await refuseNested(git, commit, repository.record.submodules);
  };

  await saveNow();
  const noteFailure = (error: unknown) => void failures.push(toFailure(error));
  const rescueAll = (worktrees: Worktree[]) => Promise.all(worktrees.map((one) => rescue(one).catch(noteFailure)));
  const own = places.flatMap(({ root, branch }) => (branch ? { root, branch, owner: branch } : []));
  // Listing the others reads every worktree, so it can hang too.
  await Promise.all([rescueAll(own), othersBeside(repository, own).then(rescueAll, noteFailure)]);
  return { notices, failures, saved: await lastSave };
}

async function othersBeside(repository: HierarchyRepository, own: Worktree[]): Promise<Worktree[]> {
  const [first] = own;
  if (!first) return [];
  const roots = own.map(({ root }) => root);
  const ownerOf = (stray: string) => (own.find(({ root }) => stray.startsWith(`${root}/`)) ?? first).owner;
  const strays = await strayWorktrees(repository, roots);
  return strays.map((root) => ({ root, branch: null, owner: ownerOf(root) }));
}

async function isHeld(git: Git, branch: string | null, commit: string): Promise<boolean> {
  if (branch) return commit === (await git.commitOf(`refs/heads/${branch}`));
  return (await git.run(['for-each-ref', '--contains', commit, 'refs/heads'])) !== '';
}

async function refuseNested(git: Git, commit: string, submodules: GitWorkspaceRecord['submodules']): Promise<void> {
  const nested = [
    ...(await unsavedRepositories(git, commit, submodules)),
    ...(await emptyRepositories(git)).map((path) => `${git.folder}/${path}`),
  ];
  if (nested.length === 0) return;
  const cause = `${nested.join(', ')} is a repository of its own, with work that no branch holds.`;
  throw new Failure('unsaved_work', cause, 'Copy that work out with `tmux-claude env exec`.');
}

/** Worktrees that agents added themselves, and that go with `roots`: those inside them, and with the last, all. */
async function strayWorktrees({ there, record }: HierarchyRepository, roots: string[]): Promise<string[]> {
  const all = await addedWorktrees(there);
  const isOurs = (root: string) =>
    dirname(root) === record.folder && /^(exec_|mgr_|spec_|scratch-|trial-)/.test(basename(root));
  const isLast =
    record.kind === 'clone' &&
    all.every((root) => roots.includes(root) || !isOurs(root) || !/_\d/.test(basename(root)));
  return all.filter((root) => !isOurs(root) && (isLast || roots.some((ours) => root.startsWith(`${ours}/`))));
}

/** For work that cannot go onto its branch: made in the middle of a merge, on another branch or in another worktree. */
async function keepAside(
  repository: HierarchyRepository,
  owner: string,
  commit: string,
  what: string,
): Promise<string> {
  const known = branchOf(repository.record, owner);
  let suffix = '-rescued';
  for (let count = 2; branchOf(repository.record, owner + suffix); count++) suffix = `-rescued-${count}`;
  await repository.there.run(['update-ref', `refs/heads/${owner}${suffix}`, commit]);
  if (known)
    await repository.setBranch(owner + suffix, { ...known, savedAs: known.savedAs + suffix, followed: undefined });
  return what === owner
    ? `Work that could not go onto ${owner} is on ${owner}${suffix}.`
    : `The work in the worktree ${what} is on ${owner}${suffix}.`;
}
