import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { Failure } from '../../../platform/failure.ts';
import { parseLeniently } from '../../../state/settings/leniently.ts';
import { checkSize, isRecord, sizeOf } from '../expression/values.ts';
import { sentenceOf } from '../format/reader.ts';
import { LIMITS } from '../limits.ts';
import { action } from './action.ts';

const YEAR_MS = 365 * 86_400_000;
const LETTERS = 'abcdefghijklmnopqrstuvwxyz0123456789';

const options = z.object({
  min: z.number().default(0),
  max: z.number().default(100),
  length: z.int().min(0).max(100_000).default(10),
  chars: z.string().min(1).default(LETTERS),
  domains: z.array(z.string()).min(1).default(['example.com']),
  choices: z.array(z.unknown()).default([]),
  start: z.union([z.number(), z.string()]).optional(),
  end: z.union([z.number(), z.string()]).optional(),
});

const between = (low: number, high: number) => low + Math.floor(Math.random() * (high - low + 1));
const oneOf = <T>(items: ArrayLike<T>) => items[between(0, items.length - 1)];
const word = (length: number, chars: string[]) => Array.from({ length }, () => oneOf(chars)).join('');

const generators = new Map<string, (given: z.output<typeof options>, index: number) => unknown>([
  ['uuid', () => randomUUID()],
  ['number', ({ min, max }) => Math.min(max, between(min, max))],
  ['string', ({ length, chars }) => word(length, [...chars])],
  ['email', ({ domains }) => `${word(8, [...LETTERS])}@${oneOf(domains)}`],
  [
    'date',
    ({ start = Date.now() - YEAR_MS, end = Date.now() }) =>
      new Date(between(+new Date(start), +new Date(end))).toJSON(),
  ],
  ['boolean', () => Math.random() < 0.5],
  ['choice', ({ choices }) => oneOf(choices)],
  ['sequence', ({ start = 0 }, index) => Number(start) + index],
]);

export const generateData = action({
  description: 'Make random records',
  input: z.object({
    count: z.int().min(0).max(LIMITS.loopItems).default(1),
    template: z.record(z.string(), z.unknown()).describe(`For each key one of ${[...generators.keys()].join(', ')}`),
  }),
  run({ count, template }) {
    const makers = Object.entries(template).map(([key, spec]) => [key, makerOf(spec)] as const);
    let size = 0;
    const data = Array.from({ length: count }, (_, index) => {
      const record = Object.fromEntries(makers.map(([key, make]) => [key, make(index)]));
      size += sizeOf(record);
      checkSize(size);
      return record;
    });
    return { data, count };
  },
});

function makerOf(spec: unknown): (index: number) => unknown {
  const type = isRecord(spec) ? spec.type : spec;
  const generate = typeof type === 'string' && generators.get(type);
  if (!generate) return () => spec;
  const parsed = parseLeniently(options, isRecord(spec) ? spec : {});
  if (parsed.success) return (index) => generate(parsed.data, index);
  throw new Failure('invalid_argument', `${parsed.error.issues.map(sentenceOf).join('; ')}.`, '');
}
