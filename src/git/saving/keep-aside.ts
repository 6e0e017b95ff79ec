import type { HierarchyRepository } from '../repository.ts';
import type { Tip } from './clone-refs.ts';
import { branchOf, savedRef } from './fetch-out.ts';

/** Puts work that cannot go onto the branch `owner` on a new one beside it, and resolves with its name. Only in turn. */
export async function keepAside(repository: HierarchyRepository, owner: string, commit: string): Promise<string> {
  const known = branchOf(repository.record, owner);
  let suffix = '-rescued';
  for (let count = 2; branchOf(repository.record, owner + suffix); count++) suffix = `-rescued-${count}`;
  await repository.there.run(['update-ref', `refs/heads/${owner}${suffix}`, commit]);
  if (known)
    await repository.setBranch(owner + suffix, { ...known, savedAs: known.savedAs + suffix, followed: undefined });
  return owner + suffix;
}

/** Gives left commits a ref in the environment, since the reflog that knows them is about to go with its worktree. */
export async function pin(repository: HierarchyRepository, tips: Tip[]): Promise<void> {
  const updates = tips.map(([ref, id]) => `update ${savedRef(repository, ref)} ${id}`);
  if (updates.length > 0) await repository.there.lines(['update-ref', '--stdin'], updates);
}
