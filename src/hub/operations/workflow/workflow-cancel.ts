import * as z from 'zod';
import { runNamed, summaryOf } from '../../../automation/workflow/records.ts';
import { runId, runSummary } from '../../../protocol/workflow.ts';
import { operation } from '../operation.ts';

export const workflowCancel = operation({
  title: 'Cancel a workflow run',
  description: 'Stop a run for good, save its work and its files, and take its hierarchy down.',
  group: 'workflow',
  effect: 'destroys',
  idempotent: true,
  hierarchyFrom: { runId: 'run' },
  input: z.strictObject({ runId }),
  output: runSummary,
  async run({ runId }, { workflows, state }) {
    await workflows.cancel(runId);
    return summaryOf(state, runNamed(state, runId));
  },
});
