import * as z from 'zod';
import { accessibleInstance } from '../../../hierarchy/access.ts';
import * as fields from '../../../protocol/fields.ts';
import { operation } from '../operation.ts';

export const getProgress = operation({
  title: 'Get progress',
  description: 'Count the entries in the task lists of an instance and all below it.',
  group: 'core',
  callers: 'operator and leads',
  effect: 'reads',
  hierarchyFrom: { instanceId: 'instance' },
  input: z.strictObject({ instanceId: fields.instanceId }),
  output: z.object({
    instanceId: z.string(),
    progress: z.object({
      total: z.number(),
      completed: z.number(),
      inProgress: z.number(),
      pending: z.number(),
      completionRate: z.number().describe('0 to 100'),
    }),
    message: z.string(),
  }),
  async run({ instanceId }, { roster, caller }) {
    const instance = accessibleInstance({ roster, caller }, instanceId, 'below or self');
    const instanceIds = roster.subtree(instance).map(({ id }) => id);
    const counts = await (await roster.relayOf(instance)).call('tasks', { instanceIds });
    const total = counts.completed + counts.inProgress + counts.pending;
    const completionRate = total === 0 ? 0 : Math.round((100 * counts.completed) / total);
    const message = total === 0 ? 'No tasks are listed.' : `${counts.completed} of ${total} tasks are completed.`;
    return { instanceId: instance.id, progress: { total, ...counts, completionRate }, message };
  },
});
