import type { z } from 'zod';
import { isObject, type JsonObject } from '../../../platform/json.ts';
import { shorten } from '../../../platform/shorten.ts';
import { describeIssue } from '../../../protocol/fields.ts';
import type { Problem } from '../../../protocol/workflow.ts';
import { parseLeniently } from '../../../state/settings/leniently.ts';
import { placeholdersOf } from '../expression/template.ts';
import { didYouMean } from './did-you-mean.ts';
import type { Path, YamlDocument } from './document.ts';
import { ROOT_NAMES, type Step } from './workflow.ts';

type Part = Parameters<YamlDocument['offsetOf']>[1];

const MAX_PROBLEMS = 100;
/** With repeats. */
const MAX_REPORTS = 1000;
const MAX_MESSAGE_CHARACTERS = 500;

/** What is known so far of the file that is being read. */
export class Reader {
  readonly problems: Problem[] = [];
  readonly steps = new Map<string, Step>();
  readonly names = new Set(ROOT_NAMES);
  /** Where the file names a stage to go to. */
  readonly jumps: { path: Path; target: string }[] = [];
  /** Checks that need all the names. */
  readonly later: (() => void)[] = [];
  readonly #reported = { error: 0, warning: 0 };

  constructor(
    readonly file: string,
    readonly document: YamlDocument,
  ) {}

  error(path: Path, message: string, suggestion?: string, part?: Part): void {
    if (++this.#reported.error <= MAX_REPORTS)
      this.add('error', this.document.offsetOf(path, part), message, suggestion);
  }

  warn(path: Path, message: string, suggestion?: string, part?: Part): void {
    if (++this.#reported.warning <= MAX_REPORTS)
      this.add('warning', this.document.offsetOf(path, part), message, suggestion);
  }

  add(severity: Problem['severity'], offset: number, whole: string, suggestion?: string): void {
    const { line, column } = this.document.position(offset);
    const message = shorten(whole, MAX_MESSAGE_CHARACTERS);
    const peers = this.problems.filter((known) => known.severity === severity);
    // An anchor's fault would come once for each alias.
    const isKnown = peers.some((known) => known.line === line && known.column === column && known.message === message);
    if (!isKnown && peers.length < MAX_PROBLEMS)
      this.problems.push({ severity, file: this.file, line, column, message, suggestion });
  }

  /** A suggestion takes a search, which a file with thousands of faults is not worth. */
  suggest(given: string, known: Iterable<string>): string | undefined {
    return this.#reported.error + this.#reported.warning < MAX_PROBLEMS ? didYouMean(given, known) : undefined;
  }

  lineOf(path: Path): number {
    return this.document.position(this.document.offsetOf(path)).line;
  }

  /** A map's known keys, with empty ones left out and camelCase taken for snake_case. Others get a warning. */
  keys(value: unknown, path: Path, what: string, known: string[]): JsonObject | undefined {
    if (!isObject(value))
      return void this.error(path, `${what} must be a map of keys and values.`, 'Check its indent.');
    const entries = Object.entries(value).flatMap(([key, item]) => {
      const name = [key, key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)].find((form) =>
        known.includes(form),
      );
      if (name) return item === null && name !== 'value' ? [] : [[name, item]];
      if (!key.startsWith('x-'))
        this.warn([...path, key], `${what} has no key "${key}", so it is ignored.`, this.suggest(key, known), 'key');
      return [];
    });
    return Object.fromEntries(entries);
  }

  /** With `mayHavePlaceholders`, a value known only at run time passes, and nothing is returned for the whole. */
  check<T>(schema: z.ZodType<T>, value: JsonObject, path: Path, mayHavePlaceholders = false): T | undefined {
    const parsed = parseLeniently(schema, value, mayHavePlaceholders ? anyAsText : undefined);
    if (parsed.success) return parsed.data;
    for (const issue of parsed.error.issues) {
      const { input } = issue;
      if (mayHavePlaceholders && typeof input === 'string' && placeholdersOf(input).length > 0) continue;
      if (typeof input === 'string' && /^\{[A-Z][A-Z0-9_]+\}$/.test(input)) {
        this.error(
          [...path, ...issue.path],
          `${input} is a template's blank that is not filled in.`,
          `${sentenceOf(issue)}.`,
        );
        continue;
      }
      const near = issue.code === 'invalid_value' && this.suggest(String(input), issue.values.map(String));
      const add = input === undefined && `Add "${String(issue.path.at(-1))}: …".`;
      this.error([...path, ...issue.path], `${sentenceOf(issue)}.`, near || add || undefined);
    }
    return undefined;
  }
}

export function sentenceOf(issue: z.core.$ZodIssue): string {
  return describeIssue(issue)
    .replace(/^the whole:? (\w)/, (_all, letter: string) => letter.toUpperCase())
    .replace(/an array$/, 'a list')
    .replace(/a record$|an object$/, 'a map')
    .replace(/an int$/, 'a whole number')
    .replace(/a string$/, 'text')
    .replace(/: too big: expected \w+ to be <=(\d+)$/, ' is over the limit of $1')
    .replace(/: too small: expected \w+ to be >=([\d.]+)$/, ' must be at least $1')
    .replace(/: too small: expected \w+ to have >=1 \w+$/, ' must not be empty');
}

function anyAsText(value: unknown): string | undefined {
  return JSON.stringify(value);
}
