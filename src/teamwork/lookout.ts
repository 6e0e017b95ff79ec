import { Lanes } from '../async/lanes.ts';
import { toFailure } from '../contract/failure.ts';
import { type Conflict, listConflicts } from '../contract/git.ts';
import { SERVER_NAME } from '../contract/vocabulary.ts';
import type { Services } from '../hierarchy/services.ts';
import type { InstanceRecord } from '../store/records.ts';
import { trialMerge } from '../workspace/merging/trial.ts';
import { type Branch, type Branches, openBranches } from './branches.ts';
import { noteWrites } from './shared-writes.ts';

export interface Clash {
  one: Branch;
  other: Branch;
  conflicts: Conflict[];
}

/** What is known of a hierarchy's branches. It is only a cache, and is rebuilt after a restart of the hub. */
interface Knowledge {
  /** By branch: its work as last seen. */
  commits: Map<string, string>;
  /** By pair of branches: the verdict, and the commits that it holds for. */
  verdicts: Map<string, { commits: string; conflicts: Conflict[] }>;
}

/** Warns a parent, once, as soon as work below it would not merge. */
export class Lookout {
  readonly #lanes = new Lanes();
  readonly #queued = new Set<string>();
  readonly #knowledge = new Map<string, Knowledge>();

  constructor(private readonly services: Services) {}

  /** The instance may have changed files: `paths`, if its tools named any. */
  notice(instanceId: string, paths: string[]): void {
    const { roster, state, log } = this.services;
    const instance = roster.find(instanceId);
    if (!instance?.ready || instance.errand === 'resolve' || roster.members(instance.hierarchyId).length < 2) return;
    const complain = (error: unknown) =>
      roster.find(instanceId) && log(`Looking at ${instanceId} failed: ${toFailure(error).message}`);
    if (paths.length > 0) noteWrites(this.services, instanceId, paths).catch(complain);

    const workspace = state.get('workspaces', instance.hierarchyId);
    if (!workspace || !('branches' in workspace) || this.#queued.has(instanceId)) return;
    this.#queued.add(instanceId);
    const look = () => {
      this.#queued.delete(instanceId);
      return this.#look(roster.get(instanceId));
    };
    this.#lanes.run(instance.hierarchyId, look).catch(complain);
  }

  /** Tries each pair, after a new look at the files of `changed`. A pair is merged again only if one of its two sides has changed. */
  clashes(
    branches: Branches,
    pairs: [Branch, Branch][],
    changed = pairs.flat(),
  ): Promise<{ clashes: Clash[]; merges: number }> {
    return this.#lanes.run(branches.hierarchyId, () => this.#try(branches, pairs, changed));
  }

  async #look(instance: InstanceRecord): Promise<void> {
    const { roster, state, courier } = this.services;
    const branches = await openBranches(this.services, instance.hierarchyId);
    const own = await branches.ofInstance(instance.id);
    const parent = await branches.parentOf(own);
    const owners = roster.members(instance.hierarchyId).filter(({ ready, errand }) => ready && errand !== 'resolve');
    const near: Branch[] = [];
    for (const branch of branches.all()) {
      if (branch.name === own.name || !owners.some(({ id }) => id === branch.owner?.id)) continue;
      const above = (await branches.parentOf(branch))?.name;
      if (above === own.name || (parent && above === parent.name)) near.push(branch);
    }
    const pairs = [...(parent ? [parent] : []), ...near].map((other): [Branch, Branch] => [own, other]);
    if (pairs.length === 0) return;
    const { clashes } = await this.#try(branches, pairs, [own]);

    await state.change((draft) => {
      const stillThere = new Set(clashes.flatMap(({ conflicts }) => conflicts.map(({ path }) => path)));
      const warnedOf = (id = '') => draft.get('instances', id)?.warned ?? [];
      const kept = warnedOf(own.ownerId).filter((path) => stillThere.has(path));
      if (own.ownerId && kept.length < warnedOf(own.ownerId).length)
        draft.patch('instances', own.ownerId, { warned: kept });

      for (const { other, conflicts } of clashes) {
        const isAbove = other.name === parent?.name;
        const isBelow = other.parentId !== own.parentId && !isAbove;
        const recipient = isBelow ? other.parentId : own.parentId;
        // Once a sibling is merged, the same conflict stands against the parent. It is no news then.
        const sides = (isAbove ? [own] : isBelow ? [other] : [own, other]).flatMap(({ ownerId }) => ownerId ?? []);
        const fresh = conflicts.filter(({ path }) => sides.some((id) => !warnedOf(id).includes(path)));
        if (fresh.length === 0 || !recipient || !draft.get('instances', recipient)) continue;
        const text =
          `Conflict ahead: the work of ${own.ownerId} and of ${other.ownerId} does not merge in ${listConflicts(fresh)}. ` +
          'You can steer one of them now, or merge the first and let `git_resolve` settle the second.';
        courier.post(draft, { instanceId: recipient, from: SERVER_NAME, text });
        for (const id of sides)
          draft.patch('instances', id, { warned: [...new Set([...warnedOf(id), ...fresh.map(({ path }) => path)])] });
      }
    });
  }

  async #try(branches: Branches, pairs: [Branch, Branch][], changed: Branch[]) {
    const { commits, verdicts } = this.#knowledgeOf(branches.hierarchyId);
    for (const { name } of changed) commits.delete(name);
    const commitOf = async (branch: Branch) => {
      const commit = commits.get(branch.name) ?? (await branches.current(branch));
      commits.set(branch.name, commit);
      return commit;
    };

    const clashes: Clash[] = [];
    let merges = 0;
    for (const [one, other] of pairs) {
      // One that is being removed just now has nothing to conflict with.
      const theirs = await commitOf(other).catch((error) =>
        this.#isLeaving(other) ? undefined : Promise.reject(error),
      );
      if (!theirs) continue;
      const ours = await commitOf(one);
      const [key, seen] = [[one.name, other.name].sort().join(' '), [ours, theirs].sort().join(' ')];
      if (verdicts.get(key)?.commits !== seen) {
        merges++;
        const { conflicts } = await trialMerge(branches.gitFor(one), ours, theirs, branches.repository.record.folder);
        verdicts.set(key, { commits: seen, conflicts });
      }
      const conflicts = verdicts.get(key)?.conflicts ?? [];
      if (conflicts.length > 0) clashes.push({ one, other, conflicts });
    }
    return { clashes, merges };
  }

  #isLeaving({ owner }: Branch): boolean {
    const now = owner && this.services.roster.find(owner.id);
    return owner !== undefined && (!now || this.services.roster.isInTransition(now));
  }

  #knowledgeOf(hierarchyId: string): Knowledge {
    for (const id of this.#knowledge.keys())
      if (!this.services.state.get('hierarchies', id)) this.#knowledge.delete(id);
    const knowledge = this.#knowledge.get(hierarchyId) ?? { commits: new Map(), verdicts: new Map() };
    this.#knowledge.set(hierarchyId, knowledge);
    return knowledge;
  }
}
