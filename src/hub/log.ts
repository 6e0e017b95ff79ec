import { fstatSync, ftruncateSync, writeSync } from 'node:fs';

const MAX_LOG_BYTES = 5 * 1024 * 1024;

/** A hub's stderr is its log file. */
export function log(line: string): void {
  try {
    if (fstatSync(2).size > MAX_LOG_BYTES) ftruncateSync(2);
    writeSync(2, `${new Date().toISOString()} ${line}\n`);
  } catch {
    // A full disk must not end the hub.
  }
}
