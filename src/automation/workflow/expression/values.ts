import { isObject } from '../../../platform/json.ts';
import { LIMITS, LimitReached } from '../limits.ts';

// An expression handles JSON data, dates, patterns and lambdas. It never holds a function of the hub's.

export class Pattern {
  constructor(
    readonly source: string,
    readonly flags: string,
  ) {}

  toJSON(): string {
    return `/${this.source}/${this.flags}`;
  }
}

export class Lambda {
  readonly #body: (args: unknown[]) => unknown;

  constructor(body: (args: unknown[]) => unknown) {
    this.#body = body;
  }

  call(...args: unknown[]): unknown {
    return this.#body(args);
  }

  toJSON(): null {
    return null;
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return isObject(value) && Object.getPrototypeOf(value) === Object.prototype;
}

/** The result of a script or a prompt, which stands for what it said. */
export function isStepOutput(value: unknown): boolean {
  return isRecord(value) && ('exit_code' in value || 'keyword' in value);
}

/** What the text spells as JSON, or else the text itself. */
export function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Only a value's own data: nothing that it inherits. */
export function member(value: unknown, key: string): unknown {
  if (typeof value !== 'string' && !Array.isArray(value) && !isRecord(value)) return undefined;
  return Object.getOwnPropertyDescriptor(value, key)?.value;
}

/** About the length of its JSON. Fails at the limit, so it is quick even where parts are shared many times. */
export function sizeOf(value: unknown): number {
  let size = 0;
  const visit = (part: unknown, depth: number) => {
    size += typeof part === 'string' ? part.length + 2 : 8;
    checkSize(size);
    if (depth > LIMITS.nesting) throw new LimitReached(`A value is nested over ${LIMITS.nesting} deep.`, 'Flatten it.');
    if (Array.isArray(part)) for (const item of part) visit(item, depth + 1);
    else if (isRecord(part)) {
      for (const [key, item] of Object.entries(part)) {
        size += key.length;
        visit(item, depth + 1);
      }
    }
  };
  visit(value, 0);
  return size;
}

export function checkSize(characters: number): void {
  if (characters > LIMITS.valueCharacters)
    throw new LimitReached('A value is over the limit of 8 MiB.', 'Keep bulk data in files.');
}

/** What is left of a value once it has been stored, so that a resumed run sees the same. */
export function asData(value: unknown): unknown {
  sizeOf(value);
  return JSON.parse(JSON.stringify(value) ?? 'null');
}

/** A value inside text. The result of a script or a prompt stands for what it said; other data becomes JSON. */
export function toText(value: unknown): string {
  if (typeof value !== 'object' || value === null) return String(value);
  if (value instanceof Date || value instanceof Pattern) return String(value.toJSON());
  if (isRecord(value)) {
    const said = 'exit_code' in value ? value.stdout : 'keyword' in value ? value.output : undefined;
    if (typeof said === 'string') return said;
  }
  sizeOf(value);
  return JSON.stringify(value);
}

export function toNumber(value: unknown): number {
  if (value instanceof Date) return value.getTime();
  return Number(typeof value === 'object' && value !== null ? toText(value) : value);
}

/** Follows a dotted path. */
export function memberAt(value: unknown, path: string): unknown {
  return path.split('.').reduce(member, value);
}
