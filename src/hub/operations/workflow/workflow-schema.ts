import * as z from 'zod';
import { operation } from '../operation.ts';

export const workflowSchema = operation({
  title: 'Get the schema of workflow files',
  description: 'The JSON Schema of a workflow file, with every action and its keys. Read it before you write one.',
  group: 'workflow',
  effect: 'reads',
  input: z.strictObject({}),
  output: z.object({ schema: z.record(z.string(), z.unknown()) }),
  run: async () => ({
    schema: (await import('../../../automation/workflow/format/json-schema.ts')).workflowJsonSchema(),
  }),
});
