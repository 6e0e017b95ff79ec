import { appendFileSync, statSync, truncateSync } from 'node:fs';

const MAX_LOG_BYTES = 1024 * 1024;
let file: string | undefined;

export function logTo(path: string): void {
  file = path;
}

/** The relay outlives its standard streams, so it writes to a file. */
export function log(what: string, error: unknown): void {
  if (!file) return;
  try {
    if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES) truncateSync(file);
    const detail = error instanceof Error ? error.stack : String(error);
    appendFileSync(file, `${new Date().toISOString()} ${what}: ${detail}\n`, { mode: 0o600 });
  } catch {
    // There is nowhere left to say so.
  }
}
