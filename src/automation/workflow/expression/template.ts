import { messageOf } from '../../../platform/failure.ts';
import { shorten } from '../../../platform/shorten.ts';
import { LIMITS, LimitReached } from '../limits.ts';
import { evaluate, type Scope } from './evaluate.ts';
import { helperNames } from './helpers.ts';
import { type Expression, parseExpression } from './parse.ts';
import { checkSize, isRecord, toText } from './values.ts';

/** A `${…}` or `{{…}}`. Without an `expression`, `error` says why it is none. */
export interface Placeholder {
  written: string;
  offset: number;
  expression?: Expression;
  error?: string;
}

export type Piece = string | Placeholder;

const CLOSERS_TRIED = 8;
/** Parsing in vain is charged in characters, so that it takes linear time too. */
const SPARE_WASTE = 20_000;
const WASTE_PER_FAULT = 50;
const SHOWN_CHARACTERS = 80;
const REMEMBERED = { texts: 2000, characters: 2000 };

const parsed = new Map<string, Piece[]>();

export function piecesOf(text: string): Piece[] {
  if (!/\$\{|\{\{/.test(text)) return [text];
  const pieces = parsed.get(text) ?? split(text);
  if (parsed.size >= REMEMBERED.texts) parsed.clear();
  if (text.length <= REMEMBERED.characters) parsed.set(text, pieces);
  return pieces;
}

export function placeholdersOf(text: string): Placeholder[] {
  return piecesOf(text).filter((piece) => typeof piece !== 'string');
}

function split(text: string): Piece[] {
  const pieces: Piece[] = [];
  const opener = /\$\$\{|\$\{|\{\{(?!\{)/g;
  const waste = { left: text.length + SPARE_WASTE };
  let done = 0;
  for (let match = opener.exec(text); match; match = opener.exec(text)) {
    if (waste.left < 0) {
      const error = 'so much before it is no expression that the rest is not read';
      return [
        ...pieces,
        text.slice(done, match.index),
        { written: text.slice(match.index), offset: match.index, error },
      ];
    }
    const piece = match[0] === '$${' ? '${' : placeholderAt(text, match.index, match[0] === '${' ? '}' : '}}', waste);
    if (!piece) continue;
    pieces.push(text.slice(done, match.index), piece);
    done = match.index + (typeof piece === 'string' ? 3 : piece.written.length);
    opener.lastIndex = done;
  }
  return [...pieces, text.slice(done)].filter((piece) => piece !== '');
}

/** A brace may be part of the expression, so the placeholder ends at the first one before which all of it parses. */
function placeholderAt(text: string, offset: number, closer: string, waste: { left: number }): Placeholder | undefined {
  const rest = text.slice(offset, offset + LIMITS.expressionCharacters);
  let faulty: Placeholder | undefined;
  for (let tried = 0, end = rest.indexOf(closer); end !== -1 && tried < CLOSERS_TRIED; tried++) {
    const [written, source] = [rest.slice(0, end + closer.length), rest.slice(2, end)];
    try {
      return { written, offset, expression: parseExpression(source) };
    } catch (error) {
      waste.left -= written.length + WASTE_PER_FAULT;
      faulty ??= { written, offset, error: messageOf(error) };
    }
    end = /['"/{]/.test(source) ? rest.indexOf(closer, end + 1) : -1;
  }
  if (!faulty) waste.left -= WASTE_PER_FAULT;
  // `${HOME:-${name}}` is the shell's, and the placeholder inside it is ours.
  return faulty?.written.includes('${', 2) ? undefined : faulty;
}

/** One that uses only names which the workflow does not have belongs to someone else: a shell, or a quoted program. */
export function isOurs({ expression }: Placeholder, knows: Scope['knows']): boolean {
  const names = expression?.names;
  return names !== undefined && (names.length === 0 || names.some((name) => knows(name) || helperNames.has(name)));
}

/** Undefined where the placeholder is to stay as it is written. */
export function valueIn(placeholder: Placeholder, scope: Scope): unknown {
  if (!placeholder.expression || !isOurs(placeholder, scope.knows)) return undefined;
  try {
    return evaluate(placeholder.expression.tree, scope);
  } catch (error) {
    if (error instanceof LimitReached) throw error;
    scope.warn(`${shorten(placeholder.written, SHOWN_CHARACTERS)} failed: ${messageOf(error)}.`);
    return undefined;
  }
}

/** What a placeholder gives is never looked at again, so a value that holds `${…}` stays as it is. */
export function render(text: string, scope: Scope): string {
  let result = '';
  for (const piece of piecesOf(text)) {
    result += typeof piece === 'string' ? piece : toText(valueOrWritten(piece, scope));
    checkSize(result.length);
  }
  return result;
}

/** Fills in every text within `value`. A text that is one placeholder and nothing else keeps its value's type. */
export function interpolate(value: unknown, scope: Scope): unknown {
  if (Array.isArray(value)) return value.map((item) => interpolate(item, scope));
  if (isRecord(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, interpolate(item, scope)]));
  if (typeof value !== 'string') return value;
  const [only, second] = piecesOf(value);
  return typeof only === 'object' && second === undefined ? valueOrWritten(only, scope) : render(value, scope);
}

function valueOrWritten(placeholder: Placeholder, scope: Scope): unknown {
  const value = valueOrWarning(placeholder, scope);
  return value === undefined ? placeholder.written : value;
}

export function valueOrWarning(placeholder: Placeholder, scope: Scope): unknown {
  const value = valueIn(placeholder, scope);
  if (value === undefined && isOurs(placeholder, scope.knows))
    scope.warn(`${shorten(placeholder.written, SHOWN_CHARACTERS)} has no value.`);
  return value;
}
