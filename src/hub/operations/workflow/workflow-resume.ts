import * as z from 'zod';
import { runNamed, summaryOf } from '../../../automation/workflow/records.ts';
import { runId, runSummary } from '../../../protocol/workflow.ts';
import { operation } from '../operation.ts';

export const workflowResume = operation({
  title: 'Resume a workflow run',
  description:
    'Go on with a run that has failed, timed out or been interrupted, at the step where it stopped. It returns at once.',
  group: 'workflow',
  effect: 'changes',
  hierarchyFrom: { runId: 'run' },
  input: z.strictObject({
    runId,
    step: z
      .enum(['rerun', 'skip'])
      .optional()
      .describe('What to do about the step that it stopped at. Required if that was cut off; ask the user'),
  }),
  output: runSummary,
  async run({ runId, step }, { workflows, state, origin }) {
    await workflows.resume(runId, origin, step);
    return summaryOf(state, runNamed(state, runId));
  },
});
