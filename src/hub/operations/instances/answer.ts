import * as z from 'zod';
import { accessibleInstance } from '../../../hierarchy/access.ts';
import * as fields from '../../../protocol/fields.ts';
import { operation } from '../operation.ts';
import { newActivity } from './interrupt.ts';

export const answer = operation({
  title: 'Answer a dialog',
  description:
    'Answer the dialog of a `waiting` instance. Only the operator can grant a permission. For an answer in your own words, deny and then `send`.',
  group: 'core',
  callers: 'operator and leads',
  effect: 'changes',
  hierarchyFrom: { instanceId: 'instance' },
  input: z.strictObject({
    instanceId: fields.instanceId,
    choice: z
      .union([z.string().min(1).max(500), z.int().min(1)])
      .describe('"allow", "deny", or an option\'s number or label; several with commas where several can be ticked'),
  }),
  output: newActivity,
  async run({ instanceId: given, choice }, { roster, caller }) {
    const instance = accessibleInstance({ roster, caller }, given);
    const instanceId = instance.id;
    await (await roster.relayOf(instance)).call('answer', { instanceId, choice: String(choice), mayPermit: !caller });
    const now = roster.get(instanceId);
    return { instanceId, activity: roster.activity(now), reason: roster.reason(now) };
  },
});
