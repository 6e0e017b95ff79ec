import * as z from 'zod';
import { summaryOf } from '../../../automation/workflow/records.ts';
import { runStatuses, runSummary } from '../../../protocol/workflow.ts';
import { operation } from '../operation.ts';

export const workflowList = operation({
  title: 'List workflow runs',
  description: 'List the runs of workflows, newest first.',
  group: 'workflow',
  effect: 'reads',
  input: z.strictObject({ status: z.enum(runStatuses).optional() }),
  output: z.object({ runs: z.array(runSummary) }),
  async run({ status }, { state }) {
    const runs = state.all('workflowRuns').filter((run) => (status ?? run.status) === run.status);
    return { runs: runs.reverse().map((run) => summaryOf(state, run)) };
  },
});
