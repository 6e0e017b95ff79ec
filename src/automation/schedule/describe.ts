import { shorten } from '../../platform/shorten.ts';
import type { FiringResult, ScheduleEntry } from '../../protocol/schedule.ts';
import type { ScheduleRecord } from '../../state/store/schedule-records.ts';
import { localText } from './zone.ts';

const LISTED_CHARACTERS = 200;

export function isOpen({ status }: Pick<ScheduleRecord, 'status'>): boolean {
  return status === 'pending' || status === 'firing';
}

export function describeSchedule(record: ScheduleRecord): ScheduleEntry {
  const { id, status, at, cron, timeZone, action, created, lastFiring } = record;
  return {
    scheduleId: id,
    status,
    at: isOpen(record) ? new Date(at).toISOString() : null,
    localTime: isOpen(record) ? localText(at, timeZone) : null,
    ...{ cron, timeZone, created, lastFiring },
    ...('text' in action
      ? { text: shorten(action.text, LISTED_CHARACTERS), to: action.to, allTmux: action.tmux !== undefined }
      : action),
  };
}

/** One line on a firing. */
export function firingText(results: FiringResult[]): string {
  if (results.length === 0) return 'there was nobody to send to';
  const told = results.map(({ target, outcome, reason, runId }) =>
    [target, runId, outcome, reason && `(${reason})`].filter(Boolean).join(' '),
  );
  return shorten(told.join(', '), 2 * LISTED_CHARACTERS);
}
