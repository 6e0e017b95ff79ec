import { excerpt, recordEvent } from '../../state/store/history.ts';
import type { InstanceRecord, MessageRecord } from '../../state/store/records.ts';
import type { Draft } from '../../state/store/state.ts';

const WORDS = {
  accepted: 'has accepted',
  consumed: 'has read',
  returned: 'will again be given',
  refused: 'has refused',
};

/** Records a step on a message's way into a conversation. */
export function recordMessage(draft: Draft, message: MessageRecord, step: 'sent' | keyof typeof WORDS): void {
  const { id: messageId, from, instanceId: to } = message;
  const beginning = excerpt(message.text);
  recordEvent(draft, {
    type: `message.${step}`,
    text: step === 'sent' ? `${from} → ${to}: ${beginning}` : `${to} ${WORDS[step]} ${messageId} from ${from}`,
    ...whereIs(draft, draft.get('instances', to)),
    data: { messageId, from, to, excerpt: beginning },
  });
}

/** The fields by which the events of an instance are found. */
export function whereIs(draft: Draft, instance: Pick<InstanceRecord, 'id' | 'hierarchyId'> | undefined) {
  if (!instance) return {};
  const { id: instanceId, hierarchyId } = instance;
  return { environment: draft.get('hierarchies', hierarchyId)?.environment, hierarchyId, instanceId };
}
