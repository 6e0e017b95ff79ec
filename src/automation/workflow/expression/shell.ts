import { Failure } from '../../../platform/failure.ts';
import type { Scope } from './evaluate.ts';
import { isOurs, type Placeholder, piecesOf, valueOrWarning } from './template.ts';
import { toText } from './values.ts';

// A value reaches a script in a variable, and the script's text only names that. So the shell never parses a value,
// even where this file misjudges the quoting around it.

type Place = 'word' | 'command' | 'double' | 'single' | 'arithmetic' | 'document' | 'quoted document' | 'comment';

const BEFORE_COMMAND = /(^|(?<!\\)[\n;&|(`])[ \t]*((then|do|else|elif|if|while|until|exec|[!{]|\w+=\S*)[ \t]+)*["']?$/;
const AFTER_COMMAND = /^["']?(\s|[;&|)`]|$)/;
const DOCUMENT = /^<<-?[ \t]*(['"\\]?)(\w+)/;
const LOOKED_BACK = 80;

/** The script for `sh -c`, and the variables that it needs. */
export function shellScript(text: string, scope: Scope): { script: string; variables: Record<string, string> } {
  const variables: Record<string, string> = {};
  const places = placesOf(text);
  const parts = piecesOf(text).map((piece) => {
    if (typeof piece === 'string') return piece;
    const place = places.get(piece.offset);
    const value = place === 'comment' ? undefined : valueOrWarning(piece, scope);
    if (value === undefined) return piece.written;
    const problem = problemAt(piece, place);
    if (problem) throw new Failure('invalid_argument', problem.message, problem.suggestion);
    // Some shells evaluate a variable's text there.
    if (place === 'arithmetic' && !/^-?\d+$/.test(toText(value)))
      throw new Failure('invalid_argument', `${piece.written} is not a whole number.`, 'Keep it out of $((…)).');
    const name = `WORKFLOW_VALUE_${Object.keys(variables).length}`;
    variables[name] = toText(value);
    return place === 'word' ? `"\${${name}}"` : place === 'single' ? `'"\${${name}}"'` : `\${${name}}`;
  });
  return { script: parts.join(''), variables };
}

/** The placeholders that stand where no value can go. */
export function shellProblems(text: string, knows: Scope['knows']) {
  const places = placesOf(text);
  return piecesOf(text).flatMap((piece) =>
    typeof piece !== 'string' && isOurs(piece, knows) ? (problemAt(piece, places.get(piece.offset)) ?? []) : [],
  );
}

function problemAt({ written, offset }: Placeholder, place: Place | undefined) {
  if (place === 'command') {
    const suggestion = `If you trust it to be one, write: sh -c ${written}`;
    return { offset, message: `${written} would be run as a command, and a value never is.`, suggestion };
  }
  if (place !== 'quoted document') return undefined;
  const message = `${written} is in a quoted here-document, where the shell fills in nothing.`;
  return { offset, message, suggestion: 'Take the quotes off its marker, or use `stdin`.' };
}

/** By the offset of each placeholder. */
function placesOf(text: string): Map<number, Place> {
  const placeholders = new Map(
    piecesOf(text).flatMap((piece) => (typeof piece === 'string' ? [] : [[piece.offset, piece]])),
  );
  const places = new Map<number, Place>();
  const stack: Place[] = [];
  const documents: { marker: string; isQuoted: boolean }[] = [];
  for (let at = 0; at < text.length; at++) {
    const place = stack.at(-1) ?? 'word';
    const [placeholder, character, ahead] = [placeholders.get(at), text[at], text.slice(at, at + LOOKED_BACK)];
    if (placeholder) {
      const [before, after] = [
        at > LOOKED_BACK ? `…${text.slice(at - LOOKED_BACK, at)}` : text.slice(0, at),
        text.slice(at + placeholder.written.length),
      ];
      const isOutside = place === 'word' || (/^(double|single)$/.test(place) && /["']$/.test(before));
      places.set(at, isOutside && BEFORE_COMMAND.test(before) && AFTER_COMMAND.test(after) ? 'command' : place);
      at += placeholder.written.length - 1;
    } else if (character === '\n' && /word|comment|document/.test(place)) {
      if (place === 'comment') stack.pop();
      const [next] = documents;
      if (next && !place.endsWith('document')) stack.push(next.isQuoted ? 'quoted document' : 'document');
      if (next && ahead.slice(1).split('\n')[0]?.trim() === next.marker) {
        stack.pop();
        documents.shift();
      }
    } else if (place === 'single') {
      if (character === "'") stack.pop();
    } else if (place === 'comment' || place === 'quoted document') continue;
    else if (character === '\\') at += placeholders.has(at + 1) ? 0 : 1;
    else if (ahead.startsWith('$((') || (place === 'word' && ahead.startsWith('(('))) {
      stack.push('arithmetic', 'arithmetic');
      at += ahead.startsWith('$') ? 2 : 1;
    } else if (ahead.startsWith('$(')) {
      stack.push('word');
      at++;
    } else if (place === 'double') {
      if (character === '"') stack.pop();
    } else if (place === 'document') continue;
    else if (character === '(') stack.push(place);
    else if (character === ')') stack.pop();
    else if (place === 'arithmetic') continue;
    else if (character === '"' || character === "'") stack.push(character === '"' ? 'double' : 'single');
    else if (character === '#' && /^\s?$/.test(text[at - 1] ?? '')) stack.push('comment');
    else {
      const [, quote, marker] = (text[at - 1] !== '<' && DOCUMENT.exec(ahead)) || [];
      if (marker) documents.push({ marker, isQuoted: quote !== '' });
    }
  }
  return places;
}
