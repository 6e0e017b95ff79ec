import * as z from 'zod';
import { problem } from '../../../protocol/workflow.ts';
import { operation } from '../operation.ts';
import { sourceArguments, sourceOf } from './source.ts';

export const workflowValidate = operation({
  title: 'Check a workflow',
  description: 'Check a workflow file without running it. Each problem has a line, a column and a suggestion.',
  group: 'workflow',
  effect: 'reads',
  input: z.strictObject(sourceArguments.shape),
  output: z.object({ valid: z.boolean(), name: z.string().optional(), problems: z.array(problem) }),
  async run(given, { origin }) {
    const { source, file } = await sourceOf(given, origin);
    const { workflow, problems } = (await import('../../../automation/workflow/format/read.ts')).readWorkflow(
      source,
      file,
    );
    return { valid: workflow !== undefined, name: workflow?.name, problems };
  },
});
