import * as z from 'zod';
import * as fields from '../../../protocol/fields.ts';
import { MAX_KEYS_CHARACTERS } from '../../../protocol/vocabulary.ts';
import { operation } from '../operation.ts';

export const typeKeys = operation({
  title: 'Type into a terminal',
  description:
    "Pass raw keys to an instance's terminal, as an attached person would. Unlike `send`, they can run commands and answer dialogs.",
  effect: 'changes',
  hierarchyFrom: { instanceId: 'instance' },
  input: z.strictObject({ instanceId: fields.instanceId, keys: z.string().min(1).max(MAX_KEYS_CHARACTERS) }),
  output: z.object({ success: z.literal(true) }),
  async run({ instanceId, keys }, { roster }) {
    const instance = roster.get(instanceId);
    await (await roster.relayOf(instance)).call('keys', { instanceId: instance.id, keys });
    return { success: true as const };
  },
});
