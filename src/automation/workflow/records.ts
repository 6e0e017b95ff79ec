import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Uses } from '../../hierarchy/services.ts';
import { Failure } from '../../platform/failure.ts';
import { RecordFile } from '../../platform/files/record-file.ts';
import type { JsonObject } from '../../platform/json.ts';
import type { Origin } from '../../protocol/calls.ts';
import type { RunSummary } from '../../protocol/workflow.ts';
import type { Home } from '../../state/settings/home.ts';
import { recordEvent } from '../../state/store/history.ts';
import type { Draft, State } from '../../state/store/state.ts';
import type { WorkflowRunRecord } from '../../state/store/workflow-records.ts';

export const LOG_LINES_KEPT = 1000;
const RUNS_KEPT = 100;

/** What a run needs of the client that started it. It holds secrets, so it rests in a private file. */
export interface RunSecrets {
  origin: Origin;
  env: Record<string, string>;
  /** Arguments for the spawn of its root. */
  root: JsonObject;
}

export function secretsFile(home: Home, runId: string): RecordFile<RunSecrets> {
  return new RecordFile(home.state, 'credentials', 'workflows', `${runId}.json`);
}

/** Where the files that a run has saved come to. */
export function filesFolder(home: Home, runId: string): string {
  return join(home.state, 'workflows', runId);
}

export function rowsOf(state: State, table: 'workflowJournal' | 'workflowLog', runId: string): string[] {
  return [...state.table(table).keys()].filter((key) => key.startsWith(`${runId} `));
}

export function runNamed(state: State, runId: string): WorkflowRunRecord {
  const record = state.get('workflowRuns', runId);
  if (record) return record;
  throw new Failure('not_found', `Workflow run not found: ${runId}.`, 'See `tmux-claude workflow ls`.');
}

export function summaryOf(state: State, record: WorkflowRunRecord): RunSummary {
  const { stages: _stages, logged: _logged, files: _files, keep: _keep, ending: _ending, roots, ...summary } = record;
  return { ...summary, instanceId: roots.find((id) => state.get('instances', id)) };
}

/** Why `resume` cannot take it further, if that is so. */
export function whyNotResumable({ state }: Uses<'state'>, { runId, status, roots }: WorkflowRunRecord) {
  if (status === 'running') return `${runId} is running.`;
  if (status === 'completed' || status === 'cancelled') return `${runId} is ${status}.`;
  const isDown = roots[0] !== undefined && !state.get('instances', roots[0]);
  return isDown || !state.get('workflowJournal', `${runId} /source`) ? `${runId} has been taken down.` : undefined;
}

export function recordRunEvent(draft: Draft, record: WorkflowRunRecord, verb: string): void {
  const { runId, name, environment, roots, error } = record;
  const text = `The workflow ${name} (${runId}) ${verb.replace('_', ' ')}.${error ? ` ${error}` : ''}`;
  const said = text.replace(/\) (interrupted|cancelled)\./, ') was $1.');
  recordEvent(draft, { type: `workflow.${verb}`, text: said, environment, hierarchyId: roots[0], data: { runId } });
}

/** Drops the journals and secrets of runs that cannot go on, and all of the oldest such runs. */
export async function forgetOld({ state, home }: Uses<'state' | 'home'>): Promise<void> {
  const { over, old } = await state.change((draft) => {
    const ended = state.all('workflowRuns').filter(({ status }) => status !== 'running');
    const isUp = ({ roots }: WorkflowRunRecord) => roots.some((id) => state.get('instances', id));
    const old = ended.slice(0, -RUNS_KEPT).filter((record) => !isUp(record));
    const over = ended.filter((record) => old.includes(record) || whyNotResumable({ state }, record));
    for (const [table, records] of [['workflowJournal', over] as const, ['workflowLog', old] as const]) {
      const ids = new Set(records.map(({ runId }) => runId));
      for (const key of ids.size > 0 ? state.table(table).keys() : [])
        if (ids.has(key.slice(0, key.indexOf(' ')))) draft.remove(table, key);
    }
    for (const { runId } of old) draft.remove('workflowRuns', runId);
    return { over, old };
  });
  for (const { runId } of over) secretsFile(home, runId).remove();
  for (const { runId } of old) rmSync(filesFolder(home, runId), { recursive: true, force: true });
}
