import { basename } from 'node:path';
import { toFailure } from '../contract/failure.ts';
import type { InstanceRecord } from '../store/records.ts';
import type { Draft } from '../store/state.ts';
import type { Services } from './services.ts';
import { listSharedWorktrees } from './shared-worktrees.ts';

const KEPT_SUMMARIES = 200;

/** Forgets instances of one hierarchy. Their children move up, and the hierarchy goes with its last member. */
export async function dropRecords(services: Services, instances: InstanceRecord[]): Promise<void> {
  const { state, roster, workspaces, credentials, environments, log } = services;
  const [first] = instances;
  if (!first) return;
  const { id: hierarchyId, environment } = roster.hierarchyOf(first);
  const ids = new Set(instances.map(({ id }) => id));
  const survivors = () => roster.members(hierarchyId).filter(({ id }) => !ids.has(id));

  if (
    survivors().length === 0 &&
    state.get('workspaces', hierarchyId) &&
    environments.reach(environment) === 'running'
  ) {
    await workspaces
      .use(hierarchyId, (workspace) => workspace.destroy())
      .catch((error) => log(`Removing the files of ${hierarchyId} failed: ${toFailure(error).message}`));
  }
  const isOver = await state.change((draft) => {
    const heir = (id: string | null): string | null =>
      id && ids.has(id) ? heir(roster.find(id)?.parentId ?? null) : id;
    for (const { id, parentId } of survivors()) {
      if (heir(parentId) !== parentId) draft.patch('instances', id, { parentId: heir(parentId), errand: undefined });
    }
    for (const id of ids) {
      for (const message of roster.messages(id)) draft.remove('messages', message.id);
      draft.remove('instances', id);
      draft.remove('contexts', id);
    }
    for (const run of state.all('runs')) if (ids.has(run.parentId)) draft.remove('runs', run.id);
    keepSummary(services, draft, hierarchyId, ids);
    if (survivors().length > 0) return false;
    draft.remove('hierarchies', hierarchyId);
    draft.remove('workspaces', hierarchyId);
    return true;
  });
  const wasShared = [...instances, ...survivors()].some(({ id, place }) => place && basename(place.root) !== id);
  if (wasShared) await listSharedWorktrees(services, environment).catch(() => {});
  if (!isOver) return;
  credentials.forget(hierarchyId);
  await environments.removeIfUnused(environment);
}

/** A root's own words outlive it, for `pr`. */
function keepSummary({ state }: Services, draft: Draft, rootId: string, leaving: Set<string>): void {
  const [root, workspace] = [state.get('instances', rootId), state.get('workspaces', rootId)];
  if (!root?.ready || !root.place?.branch || !leaving.has(rootId) || !workspace || !('gitDir' in workspace)) return;
  for (const key of [...state.table('summaries').keys()].slice(0, -KEPT_SUMMARIES)) draft.remove('summaries', key);
  const summary = root.result?.summary ?? root.agent.lastMessage;
  draft.put('summaries', `${workspace.gitDir} ${root.place.branch}`, { task: root.task, summary });
}
