import { realpathSync } from 'node:fs';
import { Failure } from '../../platform/failure.ts';

// A "wall" time is what a zone's clocks show, held as the epoch milliseconds of that reading in UTC.

export const DAY_MS = 86_400_000;

const formats = new Map<string, Intl.DateTimeFormat>();

/** The client's zone. The hub's own may be another client's, or from before the machine travelled. */
export function zoneOf({ TZ }: Record<string, string>): string {
  const given = TZ?.replace(/^:/, '') ?? '/etc/localtime';
  const [, sign, hours] = /^[A-Z]{3,}([+-]?)(\d{1,2})$/.exec(given) ?? [];
  if (hours) return `Etc/GMT${sign || '+'}${Number(hours)}`;
  if (!given.startsWith('/')) return given || 'UTC';
  return zoneInFile(given) ?? Intl.DateTimeFormat().resolvedOptions().timeZone ?? 'UTC';
}

export function requireZone(zone: string): string {
  formatOf(zone);
  return zone;
}

export function isZone(zone: string): boolean {
  try {
    return Boolean(formatOf(zone));
  } catch {
    return false;
  }
}

export function wallAt(moment: number, zone: string): number {
  const parts = formatOf(zone).formatToParts(moment);
  const part = (name: string) => Number(parts.find(({ type }) => type === name)?.value);
  const wall = Date.UTC(part('year'), part('month') - 1, part('day'), part('hour'), part('minute'), part('second'));
  return wall + (moment % 1000);
}

/** The offsets in force a day before and a day after. They differ around a change of the clocks. */
export function offsetsAround(moment: number, zone: string): [number, number] {
  const offsetAt = (near: number) => wallAt(near, zone) - near;
  return [offsetAt(moment - DAY_MS), offsetAt(moment + DAY_MS)];
}

/** When the clocks show `wall`: twice if they go back over it. If they skip it, when they would have shown it. */
export function momentsOf(wall: number, zone: string): [number, ...number[]] {
  const offsets = offsetsAround(wall, zone);
  const [first = wall - offsets[0], ...second] = [...new Set(offsets)]
    .map((offset) => wall - offset)
    .filter((moment) => wallAt(moment, zone) === wall);
  return [first, ...second];
}

/** Such as `2026-03-08 03:30 America/New_York`. */
export function localText(moment: number, zone: string): string {
  return `${new Date(wallAt(moment, zone)).toISOString().slice(0, 16).replace('T', ' ')} ${zone}`;
}

function zoneInFile(path: string): string | undefined {
  try {
    return /\/zoneinfo[^/]*\/(?:posix\/)?(.+)$/.exec(realpathSync(path))?.[1];
  } catch {
    return undefined;
  }
}

function formatOf(timeZone: string): Intl.DateTimeFormat {
  const date = { year: 'numeric', month: 'numeric', day: 'numeric' } as const;
  const time = { hour: 'numeric', minute: 'numeric', second: 'numeric', hourCycle: 'h23' } as const;
  try {
    const format = formats.get(timeZone) ?? new Intl.DateTimeFormat('en-US', { timeZone, ...date, ...time });
    formats.set(timeZone, format);
    return format;
  } catch {
    const next = 'Give one such as Europe/Berlin, as `--time-zone` or in TZ.';
    throw new Failure('invalid_time', `The time zone "${timeZone}" is not known.`, next);
  }
}
