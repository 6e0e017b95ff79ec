import { basename, dirname } from 'node:path';
import { Failure, toFailure } from '../../platform/failure.ts';
import type { Place } from '../../state/store/records.ts';
import { byInstance } from '../git.ts';
import type { HierarchyRepository } from '../repository.ts';
import { unsavedRepositories } from '../workspace/submodules.ts';
import { addedWorktrees } from '../workspace/worktrees.ts';
import { branchOf } from './fetch-out.ts';
import { checkpoint, emptyRepositories, snapshot } from './snapshot.ts';

/**
 * Puts all that is in these places on a branch. One place that cannot be rescued does not stop the others, so its
 * failure is returned, not thrown. Unless `final`, it only finds out whether it could.
 */
export async function rescuePlaces(repository: HierarchyRepository, places: Place[], final: boolean) {
  const result: { notices: string[]; failures: Failure[] } = { notices: [], failures: [] };
  const own = places.flatMap(({ root, branch }) => (branch ? { root, branch, owner: branch } : []));
  const [first] = own;
  const strays = first
    ? await strayWorktrees(
        repository,
        own.map(({ root }) => root),
      )
    : [];
  const all = [
    ...own,
    ...strays.map((root) => ({
      root,
      branch: null,
      owner: own.find((place) => root.startsWith(`${place.root}/`))?.owner ?? first?.owner ?? '',
    })),
  ];

  for (const { root, branch, owner } of all) {
    try {
      if (!(await repository.hasFolder(root))) continue;
      const git = repository.there.in(root);
      const message = byInstance(
        `Save uncommitted changes of ${basename(root)}`,
        branchOf(repository.record, owner)?.savedAs,
      );
      const commit = final ? await checkpoint(git, branch, message) : (await snapshot(git, message)).commit;
      const isHeld = async () =>
        branch
          ? commit === (await git.commitOf(`refs/heads/${branch}`))
          : (await git.run(['for-each-ref', '--contains', commit, 'refs/heads'])) !== '';
      if (final && !(await isHeld())) result.notices.push(await keepAside(repository, owner, commit, branch ?? root));

      const nested = [
        ...(await unsavedRepositories(git, commit, repository.record.submodules)),
        ...(await emptyRepositories(git)).map((path) => `${root}/${path}`),
      ];
      if (nested.length === 0) continue;
      const cause = `${nested.join(', ')} is a repository of its own, with work that no branch holds.`;
      throw new Failure('unsaved_work', cause, 'Copy that work out with `tmux-claude env exec`.');
    } catch (error) {
      result.failures.push(toFailure(error));
    }
  }
  return result;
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
