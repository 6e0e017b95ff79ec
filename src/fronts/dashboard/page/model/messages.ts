import type { HistoryEvent } from '../../../../protocol/history.ts';

export interface Message {
  id: string;
  at: string;
  from: string;
  to: string;
  excerpt: string;
  delivery: string;
}

const DELIVERIES: Record<string, string> = {
  'message.sent': 'stored',
  'message.returned': 'stored',
  'message.accepted': 'accepted',
  'message.consumed': 'read',
  'message.refused': 'refused',
};

/** Each message that the events tell of, with how far it got. Oldest first. */
export function messagesIn(events: Iterable<HistoryEvent>): Message[] {
  const messages = new Map<string, Message>();
  for (const { type, at, data } of events) {
    const delivery = DELIVERIES[type];
    if (!delivery || !data) continue;
    const id = `${data.messageId}`;
    const first = messages.get(id) ?? { id, at, from: `${data.from}`, to: `${data.to}`, excerpt: `${data.excerpt}` };
    messages.set(id, { ...first, delivery });
  }
  return [...messages.values()];
}
