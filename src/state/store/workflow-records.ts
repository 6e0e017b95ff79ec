import type { LogLine, RunSummary, SavedFile, StageState } from '../../protocol/workflow.ts';

export interface WorkflowRunRecord extends Omit<RunSummary, 'instanceId'> {
  stages: StageState[];
  /** The sequence number of its last line of log. */
  logged: number;
  /** The roots that it has spawned. The first holds its folder. */
  roots: string[];
  files: SavedFile[];
  /** Whether its instances stay up at the end. Without it, they do unless it completes. */
  keep?: boolean;
  /** How it ends, once its files are fetched and its instances are down. */
  ending?: { status: RunSummary['status']; error?: string };
}

export interface WorkflowTables {
  workflowRuns: WorkflowRunRecord;
  /** By run id and key: its file, its variables and where each open block stands. Only while it can go on. */
  workflowJournal: unknown;
  /** By run id and sequence number. */
  workflowLog: LogLine;
}
