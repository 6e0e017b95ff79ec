import * as z from 'zod';
import { Failure } from '../../../platform/failure.ts';
import type { JsonObject } from '../../../platform/json.ts';
import { parseLeniently } from '../../../state/settings/leniently.ts';
import { jsonOrText, toText } from '../expression/values.ts';
import { didYouMean } from './did-you-mean.ts';
import type { InputDeclaration } from './schema.ts';
import type { Workflow } from './workflow.ts';

const TYPES: Record<NonNullable<InputDeclaration['type']>, z.ZodType> = {
  string: z.string(),
  number: z.number(),
  integer: z.int(),
  boolean: z.boolean(),
  array: z.array(z.unknown()),
  object: z.record(z.string(), z.unknown()),
};

/** The value of every input, in its declared type. An input may also set one of the file's `variables`. */
export function resolveInputs({ inputs, variables, name }: Workflow, given: JsonObject): JsonObject {
  const declared = new Map<string, InputDeclaration>(Object.entries(inputs));
  for (const [key, value] of Object.entries(variables))
    if (Object.hasOwn(given, key) && !declared.has(key)) declared.set(key, { required: false, default: value });

  // A file that declares nothing may still use what it is given.
  const known = Object.keys({ ...inputs, ...variables });
  const stray = Object.keys(given).find((key) => !declared.has(key));
  if (stray !== undefined && Object.keys(inputs).length > 0) {
    const next = didYouMean(stray, known) ?? `It takes ${known.join(', ')}.`;
    throw new Failure('invalid_argument', `${name} has no input "${stray}".`, next);
  }
  const values = [...declared].flatMap(([key, input]) => {
    const value = Object.hasOwn(given, key) ? given[key] : input.default;
    if (value !== undefined) return [[key, typed(key, input, value)]];
    if (!input.required) return [];
    const message = `${name} needs the input "${key}"${input.description ? ` (${input.description})` : ''}.`;
    throw new Failure('invalid_argument', message, `Pass --input ${key}=VALUE.`);
  });
  return { ...given, ...Object.fromEntries(values) };
}

function typed(key: string, input: InputDeclaration, given: unknown): unknown {
  const type = input.type ?? typeOf(input.default);
  const isData = (type === 'array' || type === 'object') && typeof given === 'string';
  const parsed = parseLeniently(type ? TYPES[type] : z.unknown(), isData ? fromText(given, type) : given);
  const refuse = (wanted: string) =>
    new Failure('invalid_argument', `The input "${key}" must be ${wanted}.`, `Pass another --input ${key}=VALUE.`);
  if (!parsed.success) throw refuse(`of the type ${type}`);
  if (input.enum && !input.enum.some((choice) => toText(choice) === toText(parsed.data)))
    throw refuse(`one of ${input.enum.map(toText).join(', ')}`);
  return parsed.data;
}

function typeOf(value: unknown): InputDeclaration['type'] {
  const type = Array.isArray(value) ? 'array' : typeof value;
  return value !== null && type in TYPES ? (type as InputDeclaration['type']) : undefined;
}

/** JSON, or for a list also `a,b,c`. */
function fromText(text: string, type: 'array' | 'object'): unknown {
  if (type === 'array' && !text.trimStart().startsWith('['))
    return text.split(',').flatMap((item) => item.trim() || []);
  return jsonOrText(text);
}
