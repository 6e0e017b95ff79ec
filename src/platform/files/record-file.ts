import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { readObjectIfPresent, writePrivateFile } from './private-file.ts';

/** One of our own JSON records in a file of mode 0600: for secrets, and wherever there is no store. */
export class RecordFile<T extends object> {
  readonly path: string;

  constructor(...pathParts: string[]) {
    this.path = join(...pathParts);
  }

  /** Undefined if there is none. */
  read(): T | undefined {
    return readObjectIfPresent(this.path) as T | undefined;
  }

  write(record: T): void {
    writePrivateFile(this.path, JSON.stringify(record));
  }

  remove(): void {
    rmSync(this.path, { force: true });
  }
}

/** The names in a folder of records. None if there is no such folder. */
export function namesInFolder(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder) : [];
}
