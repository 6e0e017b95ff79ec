import { messageOf } from '../../../platform/failure.ts';
import { isObject } from '../../../platform/json.ts';
import { shorten } from '../../../platform/shorten.ts';
import type { FieldKind } from '../actions/action.ts';
import { parseBlocks } from '../expression/blocks.ts';
import { parseFormula } from '../expression/condition.ts';
import { helperNames } from '../expression/helpers.ts';
import { shellProblems } from '../expression/shell.ts';
import { placeholdersOf } from '../expression/template.ts';
import type { Path } from './document.ts';
import type { Reader } from './reader.ts';

const TEMPLATE_SLOT = /(?<![${])\{[A-Z][A-Z0-9]*_[A-Z0-9_]+\}/;

/** Checks the expressions in a value, once the whole file has said which names there are. */
export function checkField(reader: Reader, kind: FieldKind | undefined, value: unknown, path: Path): void {
  if (Array.isArray(value) || isObject(value)) {
    const inner = kind === 'function' ? kind : undefined;
    for (const [key, item] of Object.entries(value)) checkField(reader, inner, item, [...path, key]);
  } else if (typeof value === 'string') reader.later.push(() => checkText(reader, kind, value, path));
}

function checkText(reader: Reader, kind: FieldKind | undefined, text: string, path: Path): void {
  const knows = (name: string) => reader.names.has(name) || helperNames.has(name) || /^\$\d$/.test(name);
  const warnOfUnknown = (names: string[], fate: string, within: string) => {
    const unknown = names.find((name) => !knows(name));
    if (unknown === undefined) return;
    const suggestion = reader.suggest(unknown, reader.names) ?? 'Declare it under "inputs" or "variables".';
    reader.warn(path, `Nothing sets "${unknown}", so ${fate}.`, suggestion, { text: within });
  };
  const attempt = (what: string, check: () => void, suggestion?: string) => {
    try {
      check();
    } catch (error) {
      reader.error(
        path,
        `This is no valid ${what}: ${messageOf(error).replace(/^\w/, (c) => c.toLowerCase())}.`,
        suggestion,
      );
    }
  };

  const [slot] = TEMPLATE_SLOT.exec(text) ?? [];
  if (slot) reader.warn(path, `${slot} looks like a template's blank.`, 'Put a value there.', { text: slot });
  if (kind === 'expression' || kind === 'function') {
    const check = () => warnOfUnknown(parseFormula(text).expression.names, 'it has no value here', '');
    attempt('expression', check, "Put text in quotes, as in: status === 'done'");
  } else if (kind === 'script') {
    for (const { message, suggestion } of shellProblems(text, knows))
      reader.error(path, message, suggestion, { text: message.slice(0, message.indexOf('}')) });
  } else {
    if (kind === 'pattern' && placeholdersOf(text).length === 0) attempt('regular expression', () => new RegExp(text));
    if (kind === 'template') attempt('template', () => parseBlocks(text));
    const loops = kind === 'template' ? text.matchAll(/\bfor\s+(\w+)\s+in\s/g) : [];
    const bound = new Set([...loops].map(([, name]) => name));
    for (const { written, expression, error } of placeholdersOf(text)) {
      if (expression) {
        const names = expression.names.filter((name) => !bound.has(name));
        warnOfUnknown(names, names.some(knows) ? 'it has no value here' : `${written} stays as written`, written);
      } else if (/^\$\{[A-Z_]+\W|^\{\{\s*[.#/]/.test(written)) continue;
      else reader.warn(path, `${shorten(written, 80)} stays as written: ${error}.`, undefined, { text: written });
    }
  }
}
