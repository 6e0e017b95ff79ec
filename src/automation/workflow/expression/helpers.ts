import { checkSize, isRecord, sizeOf, toNumber, toText } from './values.ts';

type Helper = (...args: unknown[]) => unknown;

const MATH = ['abs', 'ceil', 'floor', 'log', 'max', 'min', 'pow', 'random', 'round', 'sign', 'sqrt', 'trunc'] as const;
const MAX_INDENT = 10;

const entries = (value: unknown) => (isRecord(value) || Array.isArray(value) ? Object.entries(value) : []);

/** All that an expression can call by name. */
export const helpers = new Map<string, Helper>([
  ...MATH.map((name): [string, Helper] => [
    `Math.${name}`,
    (...args) => (Math[name] as (...numbers: number[]) => number)(...args.map(toNumber)),
  ]),
  ...Object.entries<Helper>({
    timestamp: () => new Date().toISOString(),
    now: () => Date.now(),
    random: () => Math.random(),
    parseInt: (text, radix = 10) => Number.parseInt(toText(text), toNumber(radix)),
    parseFloat: (text) => Number.parseFloat(toText(text)),
    isNaN: (value) => Number.isNaN(toNumber(value)),
    encodeURIComponent: (text) => encodeURIComponent(toText(text)),
    decodeURIComponent: (text) => decodeURIComponent(toText(text)),
    String: (value) => toText(value),
    Number: (value) => toNumber(value),
    Boolean: (value) => Boolean(value),
    Date: (time) => new Date(time === undefined ? Date.now() : typeof time === 'string' ? time : toNumber(time)),
    'Date.now': () => Date.now(),
    'Date.parse': (text) => Date.parse(toText(text)),
    'JSON.parse': (text) => JSON.parse(toText(text)),
    'JSON.stringify': (value, _replacer, indent = 0) => stringify(value, toNumber(indent)),
    'Number.isInteger': (value) => Number.isInteger(value),
    'Number.isFinite': (value) => Number.isFinite(value),
    'Array.isArray': (value) => Array.isArray(value),
    'Array.from': (value) => (Array.isArray(value) ? value : [...toText(value)]),
    'Object.keys': (value) => entries(value).map(([key]) => key),
    'Object.values': (value) => entries(value).map(([, item]) => item),
    'Object.entries': entries,
    'Object.assign': (...values) => Object.fromEntries(values.flatMap(entries)),
    range(count) {
      checkSize(toNumber(count) * sizeOf(0));
      return Array.from({ length: toNumber(count) }, (_, index) => index);
    },
  }),
]);

export const constants = new Map<string, unknown>([['Math', { PI: Math.PI, E: Math.E }]]);

export const helperNames = new Set([...helpers.keys()].map((name) => name.replace(/\..*/, '')));

export function stringify(value: unknown, indent: number): string | undefined {
  sizeOf(value);
  return JSON.stringify(value, null, Math.min(indent, MAX_INDENT));
}
