import { Failure } from '../../platform/failure.ts';
import type { HistoryEvent } from '../../protocol/history.ts';
import { MAX_OUTPUT_CHARACTERS } from '../../protocol/vocabulary.ts';
import { keptEvents } from '../../state/store/history.ts';
import type { State } from '../../state/store/state.ts';

export interface EventFilter {
  /** Also finds the messages that the instance has sent. */
  instanceId?: string;
  hierarchyId?: string;
  environment?: string;
  /** Whole types, or their subjects: `message` stands for `message.sent` and the rest. */
  types?: string[];
}

export interface EventPage {
  events: HistoryEvent[];
  cursor: number;
  hasMore: boolean;
  missed: number;
}

export function matches(event: HistoryEvent, { instanceId, hierarchyId, environment, types }: EventFilter): boolean {
  return (
    (!instanceId || event.instanceId === instanceId || event.data?.from === instanceId) &&
    (!hierarchyId || event.hierarchyId === hierarchyId) &&
    (!environment || event.environment === environment) &&
    (!types || types.some((type) => event.type === type || event.type.startsWith(`${type}.`)))
  );
}

/** The cursor that has the newest `count` matching events after it. */
export function cursorBeforeLast(state: State, filter: EventFilter, count: number): number {
  const { first, last } = keptEvents(state);
  let cursor = last;
  for (let found = 0; cursor >= first && found < count; cursor--) {
    const event = state.get('events', String(cursor));
    if (event && matches(event, filter)) found++;
  }
  return cursor;
}

/** The matching events after `cursor`, oldest first, as many as fit in one result. */
export function eventsAfter(state: State, filter: EventFilter, after: number, limit: number): EventPage {
  const { first, last } = keptEvents(state);
  if (after > last) {
    const next = 'It may be from another store. Leave it out, or pass 0 for all that is kept.';
    throw new Failure('invalid_argument', `The cursor ${after} is past the newest event, ${last}.`, next);
  }
  const events: HistoryEvent[] = [];
  let cursor = Math.max(after, first - 1);
  for (let characters = 0; cursor < last; cursor++) {
    const event = state.get('events', String(cursor + 1));
    if (!event || !matches(event, filter)) continue;
    characters += JSON.stringify(event).length;
    if (events.length === limit || (events.length > 0 && characters > MAX_OUTPUT_CHARACTERS)) break;
    events.push(event);
  }
  return { events, cursor, hasMore: cursor < last, missed: Math.max(0, first - 1 - after) };
}
