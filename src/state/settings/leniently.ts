import type { z } from 'zod';

const MAX_ROUNDS = 4;

/**
 * Parses data from a file that a person wrote, where `"30"` means the number and `30` the text, as the schema needs.
 * `asText` may turn further values into text.
 */
export function parseLeniently<T>(schema: z.ZodType<T>, given: unknown, asText = scalarText): z.ZodSafeParseResult<T> {
  let value = given;
  for (let round = 0; ; round++) {
    const parsed = schema.safeParse(value, { reportInput: true });
    if (parsed.success || round === MAX_ROUNDS) return parsed;
    const coercions = parsed.error.issues.flatMap((issue) => {
      const better = coerced(issue, asText);
      return better === undefined ? [] : [{ path: issue.path, better }];
    });
    if (coercions.length === 0) return parsed;
    const top = { value: structuredClone(value) };
    for (const { path, better } of coercions) put(top, ['value', ...path], better);
    value = top.value;
  }
}

function scalarText(value: unknown): string | undefined {
  return typeof value === 'number' || typeof value === 'boolean' ? String(value) : undefined;
}

function coerced(issue: z.core.$ZodIssue, asText: typeof scalarText): unknown {
  const { input } = issue;
  const expected = issue.code === 'invalid_value' ? typeof issue.values[0] : 'expected' in issue && issue.expected;
  if (typeof input !== 'string') return expected === 'string' && input !== undefined ? asText(input) : undefined;
  if (expected === 'number') return /^\s*[+-]?\d+(\.\d+)?\s*$/.test(input) ? Number(input) : undefined;
  if (expected !== 'boolean') return undefined;
  return /^(true|yes|on)$/i.test(input) ? true : /^(false|no|off)$/i.test(input) ? false : undefined;
}

function put(holder: object, [key = '', ...rest]: PropertyKey[], value: unknown): void {
  if (rest.length > 0) put(Reflect.get(holder, key), rest, value);
  else Reflect.defineProperty(holder, key, { value, enumerable: true, writable: true, configurable: true });
}
