import type { Spending } from '../../view.ts';

export function plural(count: number, noun: string, nouns = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : nouns}`;
}

/** In its largest unit, with minutes for hours. */
export function span(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  if (seconds < 86_400) return `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
  return `${Math.floor(seconds / 86_400)}d`;
}

const compactNumber = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short', hourCycle: 'h23' });

export function compact(count: number): string {
  return compactNumber.format(count);
}

export function dollars(usd: number): string {
  return usd > 0 && usd < 0.005 ? '<$0.01' : `$${usd.toFixed(2)}`;
}

/** What has no price is never shown as free. */
export function cost({ usd, hasUnpriced }: Spending): string {
  if (!hasUnpriced) return dollars(usd);
  return usd > 0 ? `over ${dollars(usd)}` : 'unpriced';
}

export function budgetUse({ budget = [] }: Spending): string {
  const units = { tokens: compact, usd: dollars, seconds: (seconds: number) => span(seconds * 1000) };
  return budget.map(({ kind, spent, limit }) => `${units[kind](spent)} of ${units[kind](limit)}`).join(', ');
}

export function bytes(count: number): string {
  return count >= 2 ** 30 ? `${(count / 2 ** 30).toFixed(1)} GiB` : `${Math.round(count / 2 ** 20)} MiB`;
}

export function milliseconds(ms: number): string {
  return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
}

export function timeOfDay(at: number | string): string {
  return clock.format(new Date(at));
}

export function dateAndTime(at: number | string): string {
  return calendar.format(new Date(at));
}

export function inLocalTime(text: string): string {
  return text.replace(/\d{4}-\d\d-\d\dT[\d:.]{12}Z/g, (at) => (Number.isNaN(Date.parse(at)) ? at : dateAndTime(at)));
}

/** For what a person approves: characters that would hide or reorder text are spelled out. */
export function spelledOut(text: string): string {
  const code = (character: string) => `‹U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}›`;
  return text.replace(/(?![\n\t]|\r$)[\p{Cc}\p{Bidi_Control}\u200b]/gu, code);
}
