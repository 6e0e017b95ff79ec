import { join, relative } from 'node:path';
import { runOrThrow } from '../../platform/commands.ts';
import { Failure, toFailure } from '../../platform/failure.ts';
import type { Place } from '../../state/store/records.ts';
import { byInstance } from '../git.ts';
import type { HierarchyRepository } from '../repository.ts';
import { branchOf, fetchOut, listTips, strandedWork } from '../saving/fetch-out.ts';
import { rescuePlaces } from '../saving/rescue.ts';
import { checkpoint } from '../saving/snapshot.ts';
import { countCommits, followBranches } from '../saving/visible-branches.ts';
import { saveSubmodules } from './save-submodules.ts';
import { SNAPSHOT_MESSAGE } from './starting-point.ts';
import type { PlaceRequest, Workspace } from './workspace.ts';
import { addWorktree, removeWorktree } from './worktrees.ts';

/** A worktree and a branch per isolated instance, in a clone or in the operator's mounted repository. */
export class GitWorkspace implements Workspace {
  constructor(private readonly repository: HierarchyRepository) {}

  async place({ instanceId, name, mode, parent, task, startAt }: PlaceRequest): Promise<Place> {
    const { repository } = this;
    const { there } = repository;
    const { kind, checkout, subfolder, folder, base } = repository.record;
    const within = parent ? relative(parent.place.root, parent.folder ?? parent.place.projectPath) : subfolder;
    const at = async (root: string, branch: string | null): Promise<Place> => {
      // git keeps no empty folder.
      if (within) await runOrThrow(there.alongside, 'mkdir', '-p', join(root, within));
      return { root, branch, projectPath: join(root, within) };
    };
    if (parent && mode === 'shared') return at(parent.place.root, parent.place.branch);
    if (!parent && kind === 'mount') return at(checkout, null);

    // What is uncommitted in a mounted checkout is the operator's, like the changes that a clone is given.
    const message = parent?.place.branch
      ? byInstance(`Checkpoint before spawning ${instanceId}`, parent.id)
      : SNAPSHOT_MESSAGE;
    const start =
      startAt ?? (parent ? await checkpoint(there.in(parent.place.root), parent.place.branch, message) : base);
    const [root, branch] = [join(folder, instanceId), `tmux-claude/${name ?? instanceId}`];
    try {
      await addWorktree(repository, root, start, branch);
      const place = await at(root, branch);
      await repository.setBranch(branch, { savedAs: instanceId, start, commitsAhead: 0, parentId: parent?.id, task });
      return place;
    } catch (error) {
      const { tidying } = repository;
      await removeWorktree(tidying.there, root).catch(() => {});
      // git makes the branch before the checkout, and leaves it when it is ended.
      if (['timeout', 'cancelled'].includes(toFailure(error).code) || repository.parts.scope?.signal.aborted)
        await tidying.there.ask(['update-ref', '-d', `refs/heads/${branch}`, start]).catch(() => {});
      throw error;
    }
  }

  async unplace(place: Place): Promise<void> {
    const { here, there, record } = this.repository;
    const { branch } = place;
    if (!branch) return;
    await this.remove([place]);
    const known = branchOf(record, branch);
    if (!known) return;
    const deletion = ['update-ref', '-d', `refs/heads/${branch}`, known.start];
    await there.ask(deletion);
    // A sibling's turn may have carried the branch to the host in the meantime.
    if (known.followed === known.start) await here.ask(deletion);
    await this.repository.setBranch(branch, undefined);
  }

  async save(only?: string): Promise<string[]> {
    const { here, there, prefix, record, parts } = this.repository;
    if (record.forHost) await this.repository.update({ saved: await listTips(there) });
    if (record.forHost) await saveSubmodules(this.repository);
    if (record.kind === 'mount' || record.forHost) return this.#countInPlace();
    const ends = { here, there, prefix, hierarchyId: parts.hierarchyId };
    const saved = await fetchOut(ends, record, parts.quota(), only);
    const { branches, notices } = await followBranches(here, prefix, { ...record, saved });
    await this.repository.update({ saved, branches });
    if (!only) await saveSubmodules(this.repository);
    return [...notices, ...(await strandedWork(ends, this.repository.record))];
  }

  async rescue(places: Place[], final: boolean): Promise<string[]> {
    const save = () => (final ? this.#saveWhatFits() : this.save());
    const { notices, failures, saved } = await rescuePlaces(this.repository, places, final, save);
    const [first] = failures;
    if (first)
      throw new Failure(first.code, [...failures.map(({ message }) => message), ...notices].join(' '), first.next);
    return [...notices, ...saved];
  }

  async remove(places: Place[]): Promise<void> {
    for (const { root, branch } of places) if (branch) await removeWorktree(this.repository.there, root);
  }

  async destroy(): Promise<void> {
    if (this.repository.record.forHost) return;
    await runOrThrow(this.repository.there.alongside, 'rm', '-rf', this.repository.record.folder);
  }

  /** One branch that is over the quota must not cost the others their last chance. It fails all the same. */
  async #saveWhatFits(): Promise<string[]> {
    try {
      return await this.save();
    } catch (error) {
      if (toFailure(error).code === 'limit_reached')
        for (const name of Object.keys(this.repository.record.branches))
          await this.save(`refs/heads/${name}`).catch(() => {});
      throw error;
    }
  }

  async #countInPlace(): Promise<string[]> {
    const { there, record } = this.repository;
    const branches = { ...record.branches };
    for (const [name, branch] of Object.entries(branches)) {
      // Counted in the environment: agents can write a mounted repository's config, so the host runs no git in it.
      const given = [branch.start, record.upstream ?? branch.start];
      branches[name] = { ...branch, commitsAhead: await countCommits(there, `refs/heads/${name}`, given) };
    }
    await this.repository.update({ branches });
    return [];
  }
}
