import { stripVTControlCharacters } from 'node:util';

// The screen is read only to know where keys would land, never to tell what an instance is doing.

const RULE = /^─{3,}/;
const FIRST_OPTION = /^\s*[❯>]?\s*1\. /;
const PROMPT = /^([❯>!])(?:\s|$)/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: this is the code for dim text
const DIM = /\u001b\[(?:0;)?2m/;

export interface Screen {
  /** With colour and style codes. */
  lines: string[];
  columns: number;
  cursor: { column: number; row: number };
  showsCursor: boolean;
  /** When a person last pressed a key, in epoch milliseconds; for an attached one, rounded down to a second. */
  lastKeyAt?: number;
}

/** What stands in the input box, or undefined when the cursor is not in it (a dialog, a menu, the transcript view). */
export function inputBox({ lines, cursor }: Screen): string | undefined {
  const plain = lines.map((line) => stripVTControlCharacters(line));
  const top = plain.findLastIndex((line, row) => row < cursor.row && RULE.test(line)) + 1;
  const bottom = plain.findIndex((line, row) => row > cursor.row && RULE.test(line));
  const mode = PROMPT.exec(plain[top] ?? '')?.[1];
  if (top === 0 || bottom === -1 || !mode) return undefined;

  const isPlaceholder = cursor.row === top && cursor.column <= 2 && DIM.test(lines[top] ?? '');
  const rows = plain.slice(top, bottom).map((line) => line.slice(2));
  const text = isPlaceholder ? '' : rows.join('\n').trim();
  return mode === '!' ? `!${text}` : text;
}

export interface DialogOption {
  number: number;
  label: string;
  /** Set where several options can be picked. */
  ticked?: boolean;
}

/** The foot of the screen, from the rule above the last list of options. What is above it keeps blinking. */
export function dialogPage(text: string): string {
  const lines = text.split('\n');
  const first = lines.findLastIndex((line) => FIRST_OPTION.test(line));
  return lines.slice(lines.findLastIndex((line, row) => row < first && RULE.test(line)) + 1).join('\n');
}

/** The numbered options of the dialog at the foot of the screen. */
export function dialogOptions(text: string): DialogOption[] {
  const lines = text.split('\n');
  const options: DialogOption[] = [];
  let hasPointer = false;
  for (const line of lines.slice(lines.findLastIndex((candidate) => FIRST_OPTION.test(candidate)))) {
    const match = /^\s*([❯>])?\s*(\d)\. (?:\[(.)\] )?(.+)$/.exec(line);
    if (!match || Number(match[2]) !== options.length + 1) continue;
    hasPointer ||= match[1] !== undefined;
    const ticked = match[3] === undefined ? undefined : match[3] !== ' ';
    options.push({ number: options.length + 1, label: (match[4] ?? '').trim(), ticked });
  }
  return hasPointer || isOnSubmit(text) ? options : [];
}

/** A lone question with boxes to tick ends in a row of this name. */
export function isOnSubmit(page: string): boolean {
  return /^\s*[❯>] +Submit *$/m.test(page);
}
