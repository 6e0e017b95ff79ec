import { Failure } from '../../platform/failure.ts';
import { MAX_PAYLOAD_BYTES } from '../link/frames.ts';

export interface InputLimits {
  bytes: number;
  /** Of arrays and objects within each other. */
  depth: number;
  /** Each takes many times more memory once it is parsed. */
  values: number;
}

/** For one call, from any front. */
export const CALL_LIMITS: InputLimits = { bytes: MAX_PAYLOAD_BYTES, depth: 100, values: 200_000 };

export function overLimit(which: keyof InputLimits, limits = CALL_LIMITS): Failure {
  const cause = {
    bytes: `The input is over the limit of ${limits.bytes / 2 ** 20} MiB (1 MiB for a message).`,
    depth: `The input is nested over the limit of ${limits.depth} levels.`,
    values: `The input is over the limit of ${limits.values} values.`,
  }[which];
  return new Failure('invalid_argument', cause, 'Put large content in a file and name the file.');
}

/** For input that is parsed already. One that holds itself counts as nested too deeply. */
export function requireModestValue(input: unknown): void {
  let values = 0;
  const visit = (value: unknown, depth: number) => {
    if (++values > CALL_LIMITS.values) throw overLimit('values');
    if (typeof value === 'string' && value.length > CALL_LIMITS.bytes) throw overLimit('bytes');
    if (typeof value === 'bigint')
      throw new Failure('invalid_argument', 'The input holds a BigInt, which JSON cannot.', 'Pass a number.');
    if (typeof value !== 'object' || value === null) return;
    if (depth > CALL_LIMITS.depth) throw overLimit('depth');
    if (ArrayBuffer.isView(value) && value.byteLength > CALL_LIMITS.values) throw overLimit('values');
    for (const item of Array.isArray(value) ? value : Object.values(value)) visit(item, depth + 1);
  };
  visit(input, 1);
}
