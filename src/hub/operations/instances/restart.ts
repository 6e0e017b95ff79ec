import * as z from 'zod';
import { accessibleInstance } from '../../../hierarchy/access.ts';
import { restart as relaunch } from '../../../hierarchy/lifecycle/restart.ts';
import * as fields from '../../../protocol/fields.ts';
import { operation } from '../operation.ts';

export const restart = operation({
  title: 'Restart an instance',
  description: 'Bring a dead instance back in its own conversation. If its turn was cut off, it is told to go on.',
  group: 'core',
  callers: 'operator and leads',
  effect: 'changes',
  hierarchyFrom: { instanceId: 'instance' },
  input: z.strictObject({
    instanceId: fields.instanceId,
    force: z.boolean().default(false).describe('Restart it even if it is running'),
  }),
  output: z.object({ instanceId: z.string(), status: z.enum(['restarted', 'already_running']) }),
  async run({ instanceId, force }, context) {
    const instance = accessibleInstance(context, instanceId);
    const status = (await relaunch(context, instance, force)) ? 'restarted' : 'already_running';
    return { instanceId: instance.id, status } as const;
  },
});
