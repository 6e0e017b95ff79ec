import type { HistoryEvent } from '../contract/history.ts';
import type { Draft } from './state.ts';

export const EVENTS_KEPT = 10_000;

/** Stored with the change that it tells of, so there is never one without the other. */
export function recordEvent(draft: Draft, event: Omit<HistoryEvent, 'sequence' | 'at'> & { at?: string }): void {
  const sequence = draft.next('event');
  draft.put('events', String(sequence), { sequence, ...event, at: event.at ?? new Date().toISOString() });
  if (sequence > EVENTS_KEPT) draft.remove('events', String(sequence - EVENTS_KEPT));
}
