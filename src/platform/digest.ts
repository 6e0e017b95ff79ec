import { createHash } from 'node:crypto';

/** SHA-256 in hexadecimal, or its first `length` digits. */
export function digestOf(content: string | Buffer, length?: number): string {
  return createHash('sha256').update(content).digest('hex').slice(0, length);
}
