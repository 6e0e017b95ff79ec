import { type Budget, charged } from './budget.ts';
import { regex } from './regex.ts';
import { checkSize, Lambda, Pattern, toNumber, toText } from './values.ts';

type Method<Self> = (self: Self, args: unknown[], budget: Budget) => unknown;

const table = <Self>(methods: Record<string, Method<Self>>) => new Map(Object.entries(methods));
const index = (value: unknown) => (value === undefined ? undefined : toNumber(value));
const asPattern = (value: unknown) => (value instanceof Pattern ? value : new Pattern(toText(value), ''));

function lambda(value: unknown): (item: unknown, position: unknown) => unknown {
  if (value instanceof Lambda) return (item, position) => value.call(item, position);
  throw new Error('it needs a function, such as item => item.name');
}

function replace(all: boolean): Method<string> {
  return (self, [sought, replacement], budget) => {
    if (replacement instanceof Lambda) throw new Error('a replacement must be text');
    if (sought instanceof Pattern) return regex(budget, 'replace', sought, self, toText(replacement));
    return all
      ? join(self.split(toText(sought)), replacement)
      : self.replace(toText(sought), () => toText(replacement));
  };
}

export function join(items: unknown[], separator: unknown): string {
  let size = 0;
  const between = toText(separator);
  const texts = items.map((item) => {
    const text = item === null || item === undefined ? '' : toText(item);
    size += text.length + between.length;
    checkSize(size);
    return text;
  });
  return texts.join(between);
}

function pad(side: 'padStart' | 'padEnd'): Method<string> {
  return (self, [length, filler = ' ']) => {
    checkSize(toNumber(length));
    return self[side](toNumber(length), toText(filler));
  };
}

const ofText = table<string>({
  at: (self, [at]) => self.at(toNumber(at)),
  charAt: (self, [at]) => self.charAt(toNumber(at)),
  concat: (self, args) => join([self, ...args], ''),
  endsWith: (self, [end]) => self.endsWith(toText(end)),
  includes: (self, [part]) => self.includes(toText(part)),
  indexOf: (self, [part, from]) => self.indexOf(toText(part), index(from)),
  lastIndexOf: (self, [part]) => self.lastIndexOf(toText(part)),
  localeCompare: (self, [other]) => self.localeCompare(toText(other)),
  match: (self, [pattern], budget) => regex(budget, 'match', asPattern(pattern), self),
  matchAll: (self, [pattern], budget) => regex(budget, 'matchAll', asPattern(pattern), self),
  padEnd: pad('padEnd'),
  padStart: pad('padStart'),
  repeat(self, [count]) {
    checkSize(self.length * toNumber(count));
    return self.repeat(toNumber(count));
  },
  replace: replace(false),
  replaceAll: replace(true),
  search: (self, [pattern], budget) => regex(budget, 'search', asPattern(pattern), self),
  slice: (self, [start, end]) => self.slice(index(start), index(end)),
  split: (self, [at, most], budget) =>
    (at instanceof Pattern ? (regex(budget, 'split', at, self) as unknown[]) : self.split(toText(at))).slice(
      0,
      index(most),
    ),
  startsWith: (self, [start]) => self.startsWith(toText(start)),
  substr: (self, [start, length]) => self.slice(index(start)).slice(0, index(length)),
  substring: (self, [start, end]) => self.substring(toNumber(start), index(end)),
  toLowerCase: (self) => self.toLowerCase(),
  toUpperCase: (self) => self.toUpperCase(),
  trim: (self) => self.trim(),
  trimEnd: (self) => self.trimEnd(),
  trimStart: (self) => self.trimStart(),
});

/** None of them changes the list. */
const ofList = table<unknown[]>({
  at: (self, [at]) => self.at(toNumber(at)),
  concat: (self, args) => self.concat(...args),
  every: (self, [test]) => self.every(lambda(test)),
  filter: (self, [test]) => self.filter(lambda(test)),
  find: (self, [test]) => self.find(lambda(test)),
  findIndex: (self, [test]) => self.findIndex(lambda(test)),
  flat: (self) => self.flat(),
  includes: (self, [item]) => self.includes(item),
  indexOf: (self, [item]) => self.indexOf(item),
  join: (self, [separator = ',']) => join(self, separator),
  map: (self, [change]) => self.map(lambda(change)),
  reduce: (self, [add, ...start]) => [...start, ...self].reduce(lambda(add)),
  reverse: (self) => self.toReversed(),
  slice: (self, [start, end]) => self.slice(index(start), index(end)),
  some: (self, [test]) => self.some(lambda(test)),
  sort: (self, [order], budget) =>
    self.toSorted((a, b) => (order ? toNumber(charged(lambda(order)(a, b), { budget })) : byText(a, b))),
});

const ofNumber = table<number>({
  toFixed: (self, [digits]) => self.toFixed(index(digits)),
  toLocaleString: (self: number) => self.toLocaleString('en-US'),
});

const DATE_READINGS = [
  ...['getTime', 'getFullYear', 'getMonth', 'getDate', 'getDay', 'getHours', 'getMinutes', 'getSeconds'],
  ...['toISOString', 'toDateString', 'toUTCString', 'toLocaleString', 'toLocaleDateString', 'toLocaleTimeString'],
] as const;
const ofDate = table<Date>(Object.fromEntries(DATE_READINGS.map((name) => [name, (self: Date) => self[name]()])));

const ofPattern = table<Pattern>({
  exec: (self, [text], budget) =>
    regex(budget, 'match', new Pattern(self.source, self.flags.replace('g', '')), toText(text)),
  test: (self, [text], budget) => regex(budget, 'test', self, toText(text)),
});

export function byText(a: unknown, b: unknown): number {
  const [first, second] = [toText(a), toText(b)];
  return first < second ? -1 : Number(first > second);
}

export function callMethod(self: unknown, name: string, args: unknown[], budget: Budget): unknown {
  const among = <Self>(methods: Map<string, Method<Self>>, receiver: Self) => {
    const method = methods.get(name);
    if (!method) throw new Error(`there is no method ${name}() on ${kindOf(self)}`);
    return method(receiver, args, budget);
  };
  if (name === 'toString') return toText(self);
  if (Array.isArray(self)) return among(ofList, self);
  if (self instanceof Date) return among(ofDate, self);
  if (self instanceof Pattern) return among(ofPattern, self);
  if (typeof self === 'number' && ofNumber.has(name)) return among(ofNumber, self);
  return among(ofText, toText(self));
}

function kindOf(value: unknown): string {
  return Array.isArray(value) ? 'a list' : typeof value === 'object' ? 'this object' : `a ${typeof value}`;
}
