import { fstatSync, ftruncateSync, openSync, writeSync } from 'node:fs';
import { toFailure } from './failure.ts';

/** A hub's stderr is its log file. */
let file = { fd: 2, maxBytes: 5 * 1024 * 1024, describe: (error: unknown) => toFailure(error).message };

/** For the relay, which outlives its standard streams. Nobody else sees its errors, so their stacks are kept. */
export function logTo(path: string): void {
  const describe = (error: unknown) => String(error instanceof Error ? error.stack : error);
  file = { fd: openSync(path, 'a', 0o600), maxBytes: 1024 * 1024, describe };
}

export function log(text: string, error?: unknown): void {
  const line = error === undefined ? text : `${text}: ${file.describe(error)}`;
  try {
    if (fstatSync(file.fd).size > file.maxBytes) ftruncateSync(file.fd);
    writeSync(file.fd, `${new Date().toISOString()} ${line}\n`);
  } catch {
    // A full disk must not end the program.
  }
}
