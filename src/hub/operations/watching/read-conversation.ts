import * as z from 'zod';
import * as fields from '../../../protocol/fields.ts';
import { conversationPage } from '../../../protocol/watching.ts';
import { operation } from '../operation.ts';
import { longPoll } from './long-poll.ts';

export const readConversation = operation({
  title: 'Read a conversation',
  description: "Give the latest entries of an instance's conversation, each apart, or those after `cursor`.",
  effect: 'reads',
  hierarchyFrom: { instanceId: 'instance' },
  input: z.strictObject({ instanceId: fields.instanceId, ...longPoll }),
  output: conversationPage,
  async run({ instanceId, cursor, waitSeconds }, { roster, signal }) {
    const instance = roster.get(instanceId);
    const request = { instanceId: instance.id, cursor, waitMs: waitSeconds * 1000 };
    return (await roster.relayOf(instance)).call('conversation', request, { signal });
  },
});
