import { toFailure } from '../contract/failure.ts';
import { shorten } from '../contract/shorten.ts';
import type { Services } from '../hierarchy/services.ts';
import { spawnChild } from '../hierarchy/spawn.ts';
import { terminate } from '../hierarchy/terminate.ts';
import type { RunRecord, TaskRecord } from '../store/records.ts';
import { openBranches } from './branches.ts';
import type { MergeQueue } from './merge-queue.ts';
import { resolve } from './resolve.ts';

export type TaskChange = (fields: Partial<TaskRecord>) => Promise<void>;

const GAVE_UP = 'FAILED:';
const KEPT_CHARACTERS = 4000;
/** Causes that pass by themselves, and so use up no attempt. */
const PASSING = ['unreachable', 'disk_full', 'hub_unavailable', 'cancelled'];

/** One attempt at a task: a specialist is spawned, unless one is at it already, and is ended when it has stopped. */
export async function workOn(
  services: Services,
  run: RunRecord,
  task: TaskRecord,
  change: TaskChange,
  signal: AbortSignal,
): Promise<void> {
  const { state, roster } = services;
  const failed = (error: string) => change(afterFailure(run, task, error));
  if (signal.aborted && !task.instanceId) return change({ state: 'skipped', error: 'The run was cancelled.' });
  if (!task.instanceId) {
    try {
      const { instanceId } = await spawnChild(services, run.parentId, {
        ...{
          role: 'specialist',
          workspaceMode: 'isolated',
          sender: run.parentId,
          errand: run.id,
          signal,
          progress: () => {},
        },
        ...{
          context: [run.context, task.context].filter(Boolean).join('\n\n'),
          task: promptFor(task),
          model: task.model,
        },
      });
      return await change({
        instanceId,
        branch: roster.find(instanceId)?.place?.branch ?? undefined,
        startedAt: Date.now(),
      });
    } catch (error) {
      const { code, advice } = toFailure(error);
      const othersRun = run.tasks.some(({ id, state }) => id !== task.id && state === 'running');
      if (
        PASSING.includes(code) ||
        (code === 'limit_reached' && othersRun && roster.children(run.parentId).some(({ errand }) => errand === run.id))
      )
        throw error;
      return failed(advice);
    }
  }

  const { instanceId, startedAt = 0 } = task;
  const hasStopped = () => {
    const instance = roster.find(instanceId);
    if (!instance || roster.standing(instance) === 'settled') return true;
    return !roster.isInTransition(instance) && ['dead', 'failed'].includes(roster.activity(instance));
  };
  const timeoutMs = Math.max(0, startedAt + run.taskTimeoutSeconds * 1000 - Date.now());
  const isInTime = await state.changes.until(hasStopped, { timeoutMs, signal }).catch(() => false);
  const instance = roster.find(instanceId);
  const output = instance?.agent.lastMessage && shorten(instance.agent.lastMessage, KEPT_CHARACTERS);
  const trouble = () => {
    if (!instance) return `${instanceId} was terminated.`;
    if (!isInTime) return `${instanceId} was not done after ${run.taskTimeoutSeconds} s.`;
    if (roster.activity(instance) !== 'idle')
      return `${instanceId} is ${roster.activity(instance)}. ${roster.reason(instance) ?? ''}`;
    return output?.startsWith(GAVE_UP) ? output : undefined;
  };
  const error = trouble();
  // Its place goes to the next task. Its branch stays, with whatever it left uncommitted.
  if (instance) await terminate(services, instance.hierarchyId, () => [roster.get(instanceId)], false);
  if (signal.aborted) return change({ state: 'skipped', error: 'The run was cancelled.' });
  if (error) return failed(error);
  const merges = run.merge && task.branch !== undefined;
  await change({
    state: merges ? 'finished' : 'done',
    output,
    error: undefined,
    attempts: task.attempts + 1,
    durationMs: Date.now() - startedAt,
  });
}

export async function mergeTask(
  services: Services,
  merges: MergeQueue,
  run: RunRecord,
  task: TaskRecord,
  change: TaskChange,
  signal: AbortSignal,
): Promise<void> {
  try {
    const branches = await openBranches(services, services.roster.get(run.parentId).hierarchyId);
    const [source, target] = [await branches.named(task.branch ?? ''), await branches.ofInstance(run.parentId)];
    let result = await merges.merge({ branches, source, target, checked: true, signal });
    if (result.status === 'conflict' && run.resolve) {
      const resolution = await resolve(services, {
        branches,
        source,
        target,
        timeoutSeconds: run.taskTimeoutSeconds,
        signal,
        progress: () => {},
      });
      if (resolution.status === 'failed') result = { ...result, message: `${result.message} ${resolution.reason}` };
      if (resolution.status === 'resolved') {
        const resolved = await branches.named(resolution.branch);
        result = await merges.merge({
          branches,
          source: resolved,
          target,
          checked: true,
          passedTree: resolution.tree,
          signal,
        });
      }
    }
    if (result.success) return await change({ state: 'done', error: undefined });
    if (result.status !== 'check_failed') return await change({ state: 'blocked', error: result.message });
    await change(afterFailure(run, { ...task, attempts: task.attempts - 1 }, `${result.message}\n${result.output}`));
  } catch (error) {
    const { code, advice } = toFailure(error);
    if (PASSING.includes(code)) throw error;
    await change({ state: 'blocked', error: advice });
  }
}

function afterFailure({ retries }: RunRecord, task: TaskRecord, error: string): Partial<TaskRecord> {
  const attempts = task.attempts + 1;
  const kept = error.length > KEPT_CHARACTERS ? `${error.slice(0, 200)}…${error.slice(200 - KEPT_CHARACTERS)}` : error;
  return attempts > retries
    ? { state: 'failed', attempts, error: kept }
    : { state: 'pending', attempts, error: kept, instanceId: undefined };
}

function promptFor({ instruction, error, branch }: TaskRecord): string {
  const earlier =
    error &&
    `An earlier attempt failed.${branch ? ` Its work is on ${branch}; take what is good.` : ''} The cause:\n${error}`;
  return [instruction, earlier, `If you cannot do this, begin your last message with "${GAVE_UP}" and say why.`]
    .filter(Boolean)
    .join('\n\n');
}
