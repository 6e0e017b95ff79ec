import { basename, join, relative } from 'node:path';
import { Failure } from '../contract/failure.ts';
import type { Relay } from '../environment/relay.ts';
import type { GitWorkspaceRecord, Place } from '../store/records.ts';
import { layout } from './clone-in.ts';
import { branchOf, fetchOut } from './fetch-out.ts';
import { Git, identityVariables } from './git.ts';
import { collect, host, must } from './machine.ts';
import { checkpoint, snapshot } from './snapshot.ts';
import { unsavedRepositories } from './submodules.ts';
import { countCommits, followBranches } from './visible-branches.ts';
import type { PlaceRequest, Workspace } from './workspace.ts';

export interface GitWorkspaceParts {
  relay: Relay;
  storeId: string;
  hierarchyId: string;
  record: GitWorkspaceRecord;
  update(record: GitWorkspaceRecord): Promise<void>;
}

/** A worktree and a branch per isolated instance, in a clone or in the operator's mounted repository. */
export class GitWorkspace implements Workspace {
  #record: GitWorkspaceRecord;
  readonly #here: Git;
  readonly #there: Git;

  constructor(private readonly parts: GitWorkspaceParts) {
    const { record, relay } = parts;
    this.#record = record;
    this.#here = new Git(host, record.gitDir);
    const repository = record.kind === 'clone' ? layout.repository(record.folder) : record.gitDir;
    this.#there = new Git(relay, repository, identityVariables(record.identity));
  }

  async place({ instanceId, name, mode, parent }: PlaceRequest): Promise<Place> {
    const { kind, checkout, subfolder, folder, base } = this.#record;
    const { relay } = this.parts;
    const within = parent ? relative(parent.place.root, parent.folder ?? parent.place.projectPath) : subfolder;
    const at = async (root: string, branch: string | null): Promise<Place> => {
      // git keeps no empty folder.
      if (within) await must(relay, 'mkdir', '-p', join(root, within));
      return { root, branch, projectPath: join(root, within) };
    };
    if (parent && mode === 'shared') return at(parent.place.root, parent.place.branch);
    if (!parent && kind === 'mount') return at(checkout, null);

    const message = `Checkpoint before spawning ${instanceId}`;
    const start = parent ? await checkpoint(this.#there.in(parent.place.root), parent.place.branch, message) : base;
    const [root, branch] = [join(folder, instanceId), `tmux-claude/${name ?? instanceId}`];
    try {
      // Locked, or git on the host would prune a mounted repository's worktrees, whose folders it cannot see.
      await this.#there.run(['worktree', 'add', '--quiet', '--lock', '-b', branch, root, start]);
      await this.#furnish(root);
      const branches = { ...this.#record.branches, [branch]: { savedAs: instanceId, start, commitsAhead: 0 } };
      const place = await at(root, branch);
      await this.#update({ branches });
      return place;
    } catch (error) {
      await this.unplace({ root, branch, projectPath: root }).catch(() => {});
      throw error;
    }
  }

  async unplace(place: Place): Promise<void> {
    const { branch } = place;
    if (!branch) return;
    await this.remove([place]);
    const known = branchOf(this.#record, branch);
    if (known) await this.#there.ask(['update-ref', '-d', `refs/heads/${branch}`, known.start]);
    // A sibling's turn may have carried the branch to the host in the meantime.
    if (known && known.followed === known.start)
      await this.#here.ask(['update-ref', '-d', `refs/heads/${branch}`, known.start]);
    const { [branch]: _gone, ...branches } = this.#record.branches;
    await this.#update({ branches });
  }

  async save(): Promise<string[]> {
    const { storeId, hierarchyId } = this.parts;
    if (this.#record.kind === 'mount') return this.#countInPlace();
    const prefix = `refs/tmux-claude/${storeId}`;
    const saved = await fetchOut({ here: this.#here, there: this.#there, prefix, hierarchyId }, this.#record);
    const { branches, notices } = await followBranches(this.#here, prefix, { ...this.#record, saved });
    await this.#update({ saved, branches });
    return notices;
  }

  async rescue(places: Place[], final: boolean): Promise<string[]> {
    const notices: string[] = [];
    for (const { root, branch } of places) {
      if (!branch || !(await this.#exists(root))) continue;
      const git = this.#there.in(root);
      const message = `Save uncommitted changes of ${basename(root)}`;
      const commit = final ? await checkpoint(git, branch, message) : (await snapshot(git, message)).commit;
      const [nested] = await unsavedRepositories(git, commit, this.#record.submodules);
      if (nested) {
        const cause = `${nested} is a repository of its own, with work that no branch holds.`;
        throw new Failure('unsaved_work', cause, 'Copy that work out with `tmux-claude env exec`.');
      }
      if (final && commit !== (await git.commitOf(`refs/heads/${branch}`)))
        notices.push(await this.#keepAside(branch, commit));
    }
    return [...notices, ...(await this.save())];
  }

  async remove(places: Place[]): Promise<void> {
    for (const { root, branch } of places) {
      if (!branch) continue;
      // Never `worktree prune`: in a mounted repository it would drop the user's own worktrees.
      await collect(this.#there.start(['worktree', 'remove', '--force', '--force', root]));
      await must(this.parts.relay, 'rm', '-rf', root);
    }
  }

  async destroy(): Promise<void> {
    await must(this.parts.relay, 'rm', '-rf', this.#record.folder);
  }

  /** Gives a new worktree what a checkout alone does not: submodules and included files. */
  async #furnish(root: string): Promise<void> {
    const { folder, submodules, hasIncludes } = this.#record;
    for (const [index, { path, commit }] of submodules.entries()) {
      const target = join(root, path);
      if (!(await this.#exists(target))) continue;
      const clone = ['clone', '--quiet', '--shared', '--no-checkout', layout.submodule(folder, index), target];
      await this.#there.in(root).run(clone);
      await this.#there.in(target).run(['checkout', '--quiet', '--detach', commit]);
    }
    if (hasIncludes) await must(this.parts.relay, 'cp', '-RPp', `${layout.includes(folder)}/.`, root);
  }

  /** For work that is on no branch of ours: made in the middle of a merge, or with something else checked out. */
  async #keepAside(branch: string, commit: string): Promise<string> {
    const aside = `${branch}-rescued`;
    const known = branchOf(this.#record, branch);
    await this.#there.run(['update-ref', `refs/heads/${aside}`, commit]);
    const record = { savedAs: `${known?.savedAs}-rescued`, start: known?.start ?? this.#record.base, commitsAhead: 0 };
    await this.#update({ branches: { [aside]: record, ...this.#record.branches } });
    return `Work that could not go onto ${branch} is on ${aside}.`;
  }

  async #countInPlace(): Promise<string[]> {
    const branches = { ...this.#record.branches };
    for (const [name, branch] of Object.entries(branches)) {
      // Counted in the environment: agents can write a mounted repository's config, so the host runs no git in it.
      branches[name] = { ...branch, commitsAhead: await countCommits(this.#there, branch.start, `refs/heads/${name}`) };
    }
    await this.#update({ branches });
    return [];
  }

  async #exists(path: string): Promise<boolean> {
    return (await collect(this.parts.relay.start({ argv: ['test', '-d', path] }))).code === 0;
  }

  async #update(fields: Partial<GitWorkspaceRecord>): Promise<void> {
    const record = { ...this.#record, ...fields };
    if (JSON.stringify(record) !== JSON.stringify(this.#record)) await this.parts.update(record);
    this.#record = record;
  }
}
