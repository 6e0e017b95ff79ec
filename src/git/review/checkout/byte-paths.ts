import { type BigIntStats, lstatSync } from 'node:fs';
import { dirname } from 'node:path';
import { ifMissing } from '../../../platform/failure.ts';

/** A path with one character for each byte, since a file's name need not be UTF-8. */
export type BytePath = string;

export const bytePath = (path: string): BytePath => Buffer.from(path).toString('latin1');
export const bytes = (path: BytePath): Buffer => Buffer.from(path, 'latin1');
export const readable = (path: BytePath): string => bytes(path).toString();

/** The folders between `top` and `path`, outer ones first. */
export function foldersAbove(top: BytePath, path: BytePath): BytePath[] {
  const parent = dirname(path);
  return parent.startsWith(`${top}/`) ? [...foldersAbove(top, parent), parent] : [];
}

/** What is at `path`. No link below `top` is followed. */
export function look(top: BytePath, path: BytePath): BigIntStats | undefined {
  const at = (each: BytePath) => lstatSync(bytes(each), { bigint: true, throwIfNoEntry: false });
  try {
    return foldersAbove(top, path).every((folder) => at(folder)?.isDirectory()) ? at(path) : undefined;
  } catch (error) {
    return ifMissing(error);
  }
}

/** Changes when the file is written or replaced, and not when it is moved. Undefined where there is no file. */
export function stampOf(top: BytePath, path: BytePath): string | undefined {
  const found = look(top, path);
  return found && !found.isDirectory() ? `${found.ino} ${found.mode} ${found.size} ${found.mtimeNs}` : undefined;
}
