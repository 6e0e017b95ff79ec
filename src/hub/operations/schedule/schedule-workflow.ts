import * as z from 'zod';
import { Failure } from '../../../platform/failure.ts';
import { describeProblem } from '../../../protocol/workflow.ts';
import { operation } from '../operation.ts';
import { sourceOf } from '../workflow/source.ts';
import { workflowRunInput } from '../workflow/workflow-run.ts';
import { describeWhen, resolveWhen, scheduled, whenArguments } from './when.ts';

const output = scheduled.extend({ workflow: z.string().describe('Its name') });

export const scheduleWorkflow = operation({
  title: 'Schedule a workflow',
  description:
    'Run a workflow later or repeatedly, as its file is now and with your present credentials. A stopped VM is started for it.',
  group: 'workflow',
  effect: 'changes',
  hierarchyFrom: { instanceId: 'instance' },
  input: whenArguments.extend(workflowRunInput.shape),
  output,
  async run({ time, cron, timeZone, dryRun, ...given }, context): Promise<z.input<typeof output>> {
    const { schedules, call, origin, requestKey } = context;
    if (given.consent?.length) {
      const cause = 'A schedule cannot keep `consent`, since devcontainer.json may change before it runs.';
      throw new Failure('invalid_argument', cause, 'Use `--consent none` or `--no-devcontainer`.');
    }
    const { when, notes } = await resolveWhen({ time, cron, timeZone }, origin);
    // An agent may change the file, and what runs with the operator's credentials is what the operator scheduled.
    const source = given.preset ? {} : await sourceOf(given, origin);
    // Runs that fail night after night must not pile up their containers.
    const input = { ...given, ...source, keep: given.keep ?? (cron === undefined ? undefined : false) };
    const { name: workflow, warnings } = await call('workflow_run', { ...input, dryRun: true }, { origin });
    const made = dryRun
      ? when
      : await schedules.create(requestKey, { ...when, action: { workflow } }, { input, origin });
    return { ...describeWhen(made), workflow, notices: [...notes, ...warnings.map(describeProblem)] };
  },
});
