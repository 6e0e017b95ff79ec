import { shorten } from '../../platform/shorten.ts';
import type { HistoryEvent } from '../../protocol/history.ts';
import type { Draft, State } from './state.ts';

export const EVENTS_KEPT = 10_000;
export const EVENT_BYTES_KEPT = 4 * 1024 * 1024;
const MAX_TEXT_CHARACTERS = 1000;
const MAX_DATA_FIELDS = 20;

const [LAST, LAST_DROPPED, BYTES] = ['event', 'event dropped', 'event bytes'];

export type NewEvent = Omit<HistoryEvent, 'sequence' | 'at'> & { at?: string };

/** Stored with the change that it tells of, so there is never one without the other. Long texts are cut. */
export function recordEvent(draft: Draft, { at, text, data, ...rest }: NewEvent): HistoryEvent {
  const sequence = draft.next(LAST);
  const fields = Object.entries(data ?? {})
    .slice(0, MAX_DATA_FIELDS)
    .map(([key, value]) => [key, typeof value === 'string' ? shorten(value, MAX_TEXT_CHARACTERS) : value]);
  const event = {
    sequence,
    at: at ?? new Date().toISOString(),
    ...rest,
    text: excerpt(text, MAX_TEXT_CHARACTERS),
    ...(data && { data: Object.fromEntries(fields) }),
  };
  draft.put('events', String(sequence), event);

  let bytes = (draft.get('counters', BYTES) ?? 0) + sizeOf(event);
  const kept = () => sequence - (draft.get('counters', LAST_DROPPED) ?? 0);
  while (kept() > 1 && (kept() > EVENTS_KEPT || bytes > EVENT_BYTES_KEPT)) {
    const oldest = String(draft.next(LAST_DROPPED));
    bytes -= sizeOf(draft.get('events', oldest));
    draft.remove('events', oldest);
  }
  draft.put('counters', BYTES, bytes);
  return event;
}

/** The sequence numbers of the oldest and the newest event that are kept. With none, `first` is above `last`. */
export function keptEvents(state: State): { first: number; last: number } {
  return { first: (state.get('counters', LAST_DROPPED) ?? 0) + 1, last: state.get('counters', LAST) ?? 0 };
}

/** The beginning of a text, as one line. */
export function excerpt(text: string, limit = 120): string {
  // A message can be 1 MiB, of which little need be looked at.
  const beginning = shorten(text.trimStart(), limit * 4);
  return shorten(beginning.replace(/\s+/g, ' ').trim(), limit);
}

function sizeOf(event: HistoryEvent | undefined): number {
  return event ? Buffer.byteLength(JSON.stringify(event)) : 0;
}
