import * as z from 'zod';
import { accessibleInstance } from '../../../hierarchy/access.ts';
import * as fields from '../../../protocol/fields.ts';
import { operation } from '../operation.ts';

export const newActivity = z.object({
  instanceId: z.string(),
  activity: fields.activity,
  reason: z.string().optional(),
});

export const interrupt = operation({
  title: 'Interrupt an instance',
  description: "Stop an instance's turn, as Esc does. Messages that were queued for it then start a new turn.",
  group: 'core',
  callers: 'operator and leads',
  effect: 'changes',
  hierarchyFrom: { instanceId: 'instance' },
  input: z.strictObject({ instanceId: fields.instanceId }),
  output: newActivity,
  async run({ instanceId: given }, { roster, caller }) {
    const instance = accessibleInstance({ roster, caller }, given);
    const instanceId = instance.id;
    await (await roster.relayOf(instance)).call('interrupt', { instanceId });
    const now = roster.get(instanceId);
    return { instanceId, activity: roster.activity(now), reason: roster.reason(now) };
  },
});
