import * as z from 'zod';
import {
  filesFolder,
  LOG_LINES_KEPT,
  runNamed,
  summaryOf,
  whyNotResumable,
} from '../../../automation/workflow/records.ts';
import { MAX_OUTPUT_CHARACTERS } from '../../../protocol/vocabulary.ts';
import { type LogLine, logLine, runId, runSummary, savedFile, stageState } from '../../../protocol/workflow.ts';
import type { State } from '../../../state/store/state.ts';
import { operation } from '../operation.ts';

const LAST_LINES = 20;

export const workflowStatus = operation({
  title: 'Show or wait for a workflow run',
  description:
    "Show a run's stages, log and saved files. With `waitSeconds` it first waits for the run to end, or, with a " +
    '`cursor`, for more log. Use this instead of polling.',
  group: 'workflow',
  effect: 'reads',
  hierarchyFrom: { runId: 'run' },
  input: z.strictObject({
    runId,
    cursor: z.int().min(0).optional().describe('From an earlier call; 0 is the beginning. Default: the last 20 lines'),
    waitSeconds: z.number().min(0).max(86_400).default(0),
  }),
  output: runSummary.extend({
    stages: z.array(stageState),
    log: z.array(logLine),
    cursor: z.int(),
    more: z.boolean().describe('The log was capped; read on from the cursor'),
    files: z.array(savedFile).describe('Those that it has saved, once it has ended. `workflow_file` reads them'),
    filesFolder: z.string().optional().describe("On the hub's machine"),
    resumable: z.boolean(),
  }),
  async run({ runId, cursor, waitSeconds }, { state, home, signal }) {
    const hasNews = () => {
      const { status, logged } = runNamed(state, runId);
      return status !== 'running' || (cursor !== undefined && logged > cursor);
    };
    await state.changes.until(hasNews, { signal, timeoutMs: waitSeconds * 1000 });
    const record = runNamed(state, runId);
    const { stages, files, logged } = record;
    const log = linesAfter(state, runId, Math.max(cursor ?? logged - LAST_LINES, logged - LOG_LINES_KEPT, 0), logged);
    const reached = log.at(-1)?.sequence ?? logged;
    return {
      ...summaryOf(state, record),
      stages,
      log,
      files,
      cursor: reached,
      more: reached < logged,
      filesFolder: files.length > 0 ? filesFolder(home, runId) : undefined,
      resumable: whyNotResumable({ state }, record) === undefined,
    };
  },
});

function linesAfter(state: State, runId: string, first: number, last: number): LogLine[] {
  const lines: LogLine[] = [];
  for (let sequence = first + 1, room = MAX_OUTPUT_CHARACTERS; sequence <= last && room > 0; sequence++) {
    const line = state.get('workflowLog', `${runId} ${sequence}`);
    if (line) lines.push(line);
    room -= JSON.stringify(line ?? '').length;
  }
  return lines;
}
