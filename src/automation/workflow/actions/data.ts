import * as z from 'zod';
import { Failure, messageOf } from '../../../platform/failure.ts';
import { path } from '../../../protocol/fields.ts';
import { runJob } from '../engine/remote-job.ts';
import { openWorkplace, pathIn } from '../engine/workplace.ts';
import { parseBlocks, renderBlocks } from '../expression/blocks.ts';
import { formula } from '../expression/condition.ts';
import { type Scope, withNames } from '../expression/evaluate.ts';
import { join } from '../expression/methods.ts';
import { regex } from '../expression/regex.ts';
import { isRecord, jsonOrText, Lambda, memberAt, Pattern, toNumber, toText } from '../expression/values.ts';
import { anyValue, texts } from '../format/schema.ts';
import { action } from './action.ts';

const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);
const ofNumbers = (reduce: (numbers: number[]) => number) => (inputs: unknown[]) => {
  const numbers = inputs.flat().map(toNumber);
  if (!numbers.some(Number.isNaN)) return reduce(numbers);
  throw new Failure('invalid_argument', 'One of the inputs is not a number.', '');
};

const aggregates = {
  merge: (inputs: unknown[]) => Object.fromEntries(inputs.filter(isRecord).flatMap(Object.entries)),
  merge_arrays: (inputs: unknown[]) => inputs.flat(),
  sum: ofNumbers(sum),
  average: ofNumbers((numbers) => sum(numbers) / numbers.length),
  max: ofNumbers((numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity)),
  min: ofNumbers((numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity)),
  count: (inputs: unknown[]) => inputs.length,
  concat: join,
};

const rule = z.object({
  required: z.boolean().default(false),
  type: z.enum(['string', 'number', 'integer', 'boolean', 'array', 'object']).optional(),
  min: z.number().optional().describe('Of a number, or of the length of text or a list'),
  max: z.number().optional(),
  pattern: z.string().optional(),
  enum: z.array(z.unknown()).optional(),
});

export const dataActions = {
  aggregate: action({
    description: 'Combine values',
    input: z.object({
      operation: z.enum(Object.keys(aggregates) as [keyof typeof aggregates]),
      inputs: z.array(z.unknown()),
      separator: z.string().default(''),
    }),
    run: ({ operation, inputs, separator }) => aggregates[operation](inputs, separator),
  }),

  template: action({
    description: 'Fill in a text, which may also have {% if %} and {% for %}',
    input: z.object({
      template: z.string().optional(),
      template_file: path.optional(),
      functions: texts.default({}).describe('Expressions of $1, $2…, called as {{name(a, b)}}'),
    }),
    oneOf: ['template', 'template_file'],
    kinds: { template: 'template', functions: 'function' },
    declares: ({ functions }) => Object.keys(Object(functions)),
    async run({ template, template_file = '', functions }, { run, scope, signal }) {
      const read = async () => {
        const path = pathIn(run, template_file, await openWorkplace(run));
        return (await runJob(run, 'read', { path }, signal)).text;
      };
      const text = template ?? (await read());
      try {
        return renderBlocks(parseBlocks(text), withFunctions(scope, functions));
      } catch (error) {
        throw error instanceof Failure ? error : new Failure('invalid_argument', `${messageOf(error)}.`, '');
      }
    },
  }),

  validate: action({
    description: 'Check data against rules, without failing',
    input: z.object({ data: anyValue, rules: z.record(z.string(), rule) }),
    run({ data: given, rules }, { scope }) {
      const data = typeof given === 'string' && /^\s*[[{]/.test(given) ? jsonOrText(given) : given;
      const errors = Object.entries(rules).flatMap(([field, each]) =>
        faultsOf(memberAt(data, field), each, scope).map((fault) => `${field} ${fault}`),
      );
      return { valid: errors.length === 0, errors, data };
    },
  }),
};

/** A function cannot call another, so none can call itself. */
function withFunctions(scope: Scope, functions: Record<string, string>): Scope {
  const lambdas = Object.entries(functions).map(([name, source]): [string, Lambda] => {
    const body = formula(source);
    return [
      name,
      new Lambda((args) => body(withNames(scope, new Map(args.map((value, at) => [`$${at + 1}`, value]))))),
    ];
  });
  return withNames(scope, new Map(lambdas));
}

function faultsOf(value: unknown, rules: z.output<typeof rule>, { budget }: Scope): string[] {
  const { required, type, min = -Infinity, max = Infinity, pattern } = rules;
  if (value === undefined || value === null || value === '') return required ? ['is required'] : [];
  const isOfType =
    type === 'integer' ? Number.isInteger(value) : (Array.isArray(value) ? 'array' : typeof value) === type;
  const size = typeof value === 'string' || Array.isArray(value) ? value.length : toNumber(value);
  const measure = typeof value === 'number' ? 'be' : 'have a length of';
  return [
    type && !isOfType && `must be of the type ${type}`,
    size < min && `must ${measure} at least ${min}`,
    size > max && `must ${measure} at most ${max}`,
    pattern && !regex(budget, 'test', new Pattern(pattern, ''), toText(value)) && `must match ${pattern}`,
    rules.enum && !rules.enum.includes(value) && `must be one of ${rules.enum.map(toText).join(', ')}`,
  ].flatMap((fault) => fault || []);
}
