import { fstatSync, ftruncateSync, writeSync } from 'node:fs';
import { toFailure } from './failure.ts';

const MAX_LOG_BYTES = 5 * 1024 * 1024;

/** Writes to stderr, which for a hub is its log file. The message of `error` follows the text. */
export function log(text: string, error?: unknown): void {
  const line = error === undefined ? text : `${text}: ${toFailure(error).message}`;
  try {
    if (fstatSync(2).size > MAX_LOG_BYTES) ftruncateSync(2);
    writeSync(2, `${new Date().toISOString()} ${line}\n`);
  } catch {
    // A full disk must not end the hub.
  }
}
