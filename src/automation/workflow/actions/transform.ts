import { createHash } from 'node:crypto';
import * as z from 'zod';
import { Failure, messageOf } from '../../../platform/failure.ts';
import { formula } from '../expression/condition.ts';
import { type Scope, withNames } from '../expression/evaluate.ts';
import { stringify } from '../expression/helpers.ts';
import { byText, join } from '../expression/methods.ts';
import { regex } from '../expression/regex.ts';
import { isRecord, memberAt, Pattern, toNumber, toText } from '../expression/values.ts';
import { anyValue } from '../format/schema.ts';
import { action } from './action.ts';

const options = z.object({
  indent: z.int().min(0).max(10).default(2),
  pattern: z.string().optional(),
  flags: z
    .string()
    .regex(/^[gimsuy]*$/, { error: 'takes only g, i, m, s, u and y' })
    .default('g'),
  return_all: z.boolean().default(false),
  replacement: z.string().default(''),
  delimiter: z.string().default('\n'),
  start: z.int().default(0),
  end: z.int().optional(),
  expression: z.string().optional().describe('For filter and map. The item is _item'),
  key: z.string().optional(),
  numeric: z.boolean().default(false),
  reverse: z.boolean().default(false),
});

type Options = z.output<typeof options>;
type Operation = (input: unknown, options: Options, scope: Scope) => unknown;

const ofText =
  (change: (text: string) => unknown): Operation =>
  (input) =>
    change(toText(input));
const digest = (algorithm: string) => ofText((text) => createHash(algorithm).update(text).digest('hex'));

const operations = {
  json_parse: ofText(JSON.parse),
  json_stringify: (input, { indent }) => stringify(input, indent),
  regex_extract(input, given, { budget }) {
    const { source, flags } = patternOf(given);
    const pattern = new Pattern(source, `${flags.replace('g', '')}g`);
    const matches = regex(budget, 'matchAll', pattern, toText(input)) as string[][];
    const found = matches.map(([whole, group]) => group ?? whole);
    return given.return_all ? found : (found[0] ?? null);
  },
  regex_replace: (input, given, { budget }) =>
    regex(budget, 'replace', patternOf(given), toText(input), given.replacement),
  split: (input, { delimiter }) => toText(input).split(delimiter),
  join: (input, { delimiter }) => join(asList(input), delimiter),
  lowercase: ofText((text) => text.toLowerCase()),
  uppercase: ofText((text) => text.toUpperCase()),
  trim: ofText((text) => text.trim()),
  base64_encode: ofText((text) => Buffer.from(text).toString('base64')),
  base64_decode: ofText((text) => Buffer.from(text, 'base64').toString()),
  url_encode: ofText(encodeURIComponent),
  url_decode: ofText(decodeURIComponent),
  hash_md5: digest('md5'),
  hash_sha256: digest('sha256'),
  length: (input) => (Array.isArray(input) ? input : isRecord(input) ? Object.keys(input) : toText(input)).length,
  slice: (input, { start, end }) => (Array.isArray(input) ? input : toText(input)).slice(start, end),
  filter: (input, given, scope) => asList(input).filter(perItem(given, { ...scope, isCondition: true })),
  map: (input, given, scope) => asList(input).map(perItem(given, scope)),
  sort(input, { key, numeric, reverse }) {
    const keyed = asList(input).map((item) => ({ item, by: key === undefined ? item : memberAt(item, key) }));
    const isNumeric = numeric || keyed.every(({ by }) => typeof by === 'number');
    keyed.sort((a, b) => (reverse ? -1 : 1) * (isNumeric ? toNumber(a.by) - toNumber(b.by) : byText(a.by, b.by)));
    return keyed.map(({ item }) => item);
  },
  unique: (input) => [...new Map(asList(input).map((item) => [JSON.stringify(item), item])).values()],
} satisfies Record<string, Operation>;

export const transform = action({
  description: 'Change a value',
  input: z.object({
    operation: z.enum(Object.keys(operations) as [keyof typeof operations]),
    input: anyValue,
    ...options.shape,
  }),
  kinds: { pattern: 'pattern', expression: 'expression' },
  declares: ({ expression }) => (expression === undefined ? [] : ['item']),
  run({ operation, input, ...given }, { scope }) {
    try {
      return (operations[operation] as Operation)(input, given, scope);
    } catch (error) {
      throw error instanceof Failure
        ? error
        : new Failure('invalid_argument', `${operation} failed: ${messageOf(error)}.`, '');
    }
  },
});

/** A list, or JSON text of one. */
function asList(input: unknown): unknown[] {
  const value: unknown = !Array.isArray(input) && /^\s*\[/.test(toText(input)) ? JSON.parse(toText(input)) : input;
  if (Array.isArray(value)) return value;
  throw new Failure('invalid_argument', 'It needs a list.', 'Make one with the operation split or json_parse.');
}

function patternOf({ pattern, flags }: Options): Pattern {
  if (pattern === undefined) throw new Failure('invalid_argument', '"pattern" is required.', 'Add one.');
  return new Pattern(pattern, flags);
}

function perItem({ expression }: Options, scope: Scope): (item: unknown, index: number) => unknown {
  if (expression === undefined) throw new Failure('invalid_argument', '"expression" is required.', 'Add one.');
  const evaluate = formula(expression);
  const [vars, context] = [Object(scope.get('vars')), Object(scope.get('ctx'))];
  return (item, index) => {
    const own = { _item: item, _index: index };
    const inner = { ...vars, ...own };
    const ctx = { ...context, vars: inner };
    return evaluate(withNames(scope, new Map(Object.entries({ ...own, item, vars: inner, ctx, context: ctx }))));
  };
}
