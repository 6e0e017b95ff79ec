import { Failure } from '../../platform/failure.ts';
import { shorten } from '../../platform/shorten.ts';
import { DAY_MS, momentsOf, wallAt } from './zone.ts';

export interface Moment {
  at: number;
  /** What the user may not have expected. */
  notes: string[];
}

const MINUTE_MS = 60_000;
const FURTHEST_DAYS = 366;
const FORMS = 'Use +30m, +2h, "in 30 minutes", 15:30, 09:45, 2:30pm or "2027-01-31 09:00".';

const RELATIVE = /^(?:\+(\d+)([mh])|in (\d+) (m(?=inute)|h(?=our))(?:inute|our)s?)$/;
const TWELVE_HOUR = /^(\d{1,2})(?::(\d\d))? ?([ap])m$/;
const CLOCK = /^(\d{1,2}):(\d\d)$/;
const DATED = /^(\d{4}-\d\d-\d\d)[t ](\d\d:\d\d)(:\d\d(?:\.\d{1,3})?)?(z|[+-]\d\d:\d\d)?$/;

/** The first moment after `now` that `given` names, for somebody in `zone`. */
export function parseTime(given: string, now: number, zone: string): Moment {
  const text = given.trim().toLowerCase().replace(/\s+/g, ' ');
  const refuse = (problem: string, next = FORMS): never => {
    throw new Failure('invalid_time', `"${shorten(given.trim(), 60)}" ${problem}.`, next);
  };
  const onClock = (hour: number, minute: number) =>
    minute > 59 ? refuse('has more than 59 minutes') : nextOnClock((hour * 60 + minute) * MINUTE_MS, now, zone);

  const relative = RELATIVE.exec(text);
  if (relative) {
    const minutes = Number(relative[1] ?? relative[3]) * ((relative[2] ?? relative[4]) === 'h' ? 60 : 1);
    if (minutes < 1 || minutes > 1440) refuse('is not from 1 minute to 24 hours ahead');
    return { at: now + minutes * MINUTE_MS, notes: [] };
  }

  const twelve = TWELVE_HOUR.exec(text);
  if (twelve) {
    const hour = Number(twelve[1]);
    if (hour < 1 || hour > 12) refuse('needs an hour from 1 to 12');
    return onClock((hour % 12) + (twelve[3] === 'p' ? 12 : 0), Number(twelve[2] ?? 0));
  }

  const [, hour, minute] = CLOCK.exec(text) ?? [];
  if (hour) {
    if (Number(hour) > 23) refuse('needs an hour from 0 to 23');
    if (!hour.startsWith('0') && Number(hour) <= 12 && Number(minute) < 60)
      refuse('is ambiguous', `Say ${text}am or ${text}pm.`);
    return onClock(Number(hour), Number(minute));
  }

  const [, day, time, seconds = '', offset] = DATED.exec(text) ?? [];
  if (!day) return refuse('is not a time');
  const wall = Date.parse(`${day}T${time}${seconds}Z`);
  const exact = offset && Date.parse(`${day}T${time}${seconds}${offset.toUpperCase()}`);
  // Date.parse takes the 30th of February for a day in March.
  if (Number.isNaN(wall) || Number.isNaN(exact) || !new Date(wall).toISOString().startsWith(day))
    refuse('is not in the calendar');
  const isFar = Math.abs(wall - now) > (FURTHEST_DAYS + 2) * DAY_MS;
  const at = exact || (isFar ? wall : (momentsOf(wall, zone).find((moment) => moment > now) ?? now));
  if (at <= now) refuse('has passed', 'Give a time in the future.');
  if (at - now > FURTHEST_DAYS * DAY_MS) refuse(`is more than ${FURTHEST_DAYS} days ahead`, 'Give an earlier time.');
  return { at, notes: offset ? [] : skipNote(wall, at, zone) };
}

function nextOnClock(sinceMidnight: number, now: number, zone: string): Moment {
  const today = Math.floor(wallAt(now, zone) / DAY_MS) * DAY_MS + sinceMidnight;
  for (let wall = today; ; wall += DAY_MS) {
    const at = momentsOf(wall, zone).find((moment) => moment > now);
    const notes = wall > today ? ['That time has passed today, so it is tomorrow.'] : [];
    if (at !== undefined) return { at, notes: [...notes, ...skipNote(wall, at, zone)] };
  }
}

function skipNote(wall: number, at: number, zone: string): string[] {
  const shown = wallAt(at, zone);
  return shown === wall ? [] : [`The clocks skip that time, so it is ${new Date(shown).toISOString().slice(11, 16)}.`];
}
