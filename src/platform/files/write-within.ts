import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { errnoOf, Failure } from '../failure.ts';
import { contentOf, type FileEntry } from './tree.ts';
import { isWithin } from './within.ts';

// Changes below a folder, for paths and links that an environment has chosen. No link is followed, not even one in the
// place of the folder or above it, since a copy of an outer folder could have brought that.

const MAX_LINK_BYTES = 4096;

/** Follows the user's own links to `folder`, which need not exist. Those inside the real folders `untrusted` stay. */
export function realFolder(folder: string, untrusted: string[] = []): string {
  const path = resolve(folder);
  if (path === '/') return path;
  const parent = realFolder(dirname(path), untrusted);
  const step = join(parent, basename(path));
  const isLink = fs.existsSync(step) && fs.lstatSync(step).isSymbolicLink();
  if (!isLink || untrusted.some((top) => isWithin(top, parent))) return step;
  return realFolder(resolve(parent, fs.readlinkSync(step)), untrusted);
}

/** The file appears whole or not at all. */
export async function writeEntry(folder: string, { path, kind }: Omit<FileEntry, 'digest'>, content: Readable) {
  const draft = `.tmux-claude-${randomUUID()}`;
  // Reading to the end must not close the other direction of a two-way stream.
  const chunks: AsyncIterable<Buffer> = content.iterator({ destroyOnReturn: false });
  const link = kind === 'link' ? await linkTarget(chunks) : undefined;
  try {
    if (link) beside(folder, path, () => fs.symlinkSync(link, draft));
    else {
      const fd = beside(folder, path, () => fs.openSync(draft, 'wx', kind === 'executable' ? 0o777 : 0o666));
      await pipeline(chunks, fs.createWriteStream('', { fd }));
    }
    beside(folder, path, (name) => fs.renameSync(draft, name));
  } catch (error) {
    beside(folder, path, () => fs.rmSync(draft, { force: true }));
    // The system's error names only the draft.
    if (error instanceof Error && 'syscall' in error) error.message += ` for ${join(folder, path)}`;
    throw error;
  }
}

/** Gives the file at `from`, whose name must be one that nobody can guess, the entry's path. */
export async function moveEntry(folder: string, from: string, entry: Omit<FileEntry, 'digest'>): Promise<void> {
  try {
    beside(folder, entry.path, (name) => fs.renameSync(join(folder, from), name));
  } catch (error) {
    if (errnoOf(error) === 'EXDEV') return writeEntry(folder, entry, await contentOf(folder, { ...entry, path: from }));
    if (error instanceof Error && 'syscall' in error) error.message += ` for ${join(folder, entry.path)}`;
    throw error;
  }
}

/** Also removes the folders that it leaves empty, since a file or a link may be about to take the name of one. */
export function removeEntry(folder: string, path: string): void {
  beside(folder, path, fs.unlinkSync);
  removeEmptyFolders(folder, dirname(path));
}

/** Removes the folder `path` and those above it, short of `folder`, as far as they are empty. */
export function removeEmptyFolders(folder: string, path: string): void {
  try {
    for (let current = path; current !== '.'; current = dirname(current)) beside(folder, current, fs.rmdirSync);
  } catch {
    // Something has been put there since, and it stays.
  }
}

/** Refuses a path that leaves `folder`, by `..` or through a link that is there now. */
export function requireWithin(folder: string, path: string): void {
  const parent = dirname(join(folder, path));
  const isPlain = path.split('/').every((part) => !['', '.', '..'].includes(part) && !part.includes('\0'));
  if (!isPlain || realFolder(parent) !== parent) throw leadsOut(folder, path);
}

/**
 * Calls `change` with the path's last name, inside the folder that holds it, which is made if it is missing. Another
 * file on its way, or an environment that has the folder mounted, can put a link in the way at any moment. Node has no
 * `openat`, so this walks there with `chdir`, and checks after each step that it is where it meant to be.
 */
function beside<T>(folder: string, path: string, change: (name: string) => T): T {
  requireWithin(folder, path);
  const before = process.cwd();
  try {
    process.chdir('/');
    for (const name of dirname(join(folder, path)).split('/').filter(Boolean)) {
      if (!fs.lstatSync(name, { throwIfNoEntry: false })) fs.mkdirSync(name);
      const meant = fs.lstatSync(name, { bigint: true });
      if (!meant.isSymbolicLink()) process.chdir(name);
      const entered = fs.lstatSync('.', { bigint: true });
      if (entered.dev !== meant.dev || entered.ino !== meant.ino) throw leadsOut(folder, path);
    }
    return change(basename(path));
  } finally {
    process.chdir(before);
  }
}

function leadsOut(folder: string, path: string): Failure {
  const real = realFolder(folder);
  const [cause, next] =
    real === folder
      ? [`The path "${path}" leads out of ${folder}.`, 'Rename it, or remove the link above it.']
      : [
          `${folder} leads through a link to ${real}, so nothing is written there.`,
          'Put a folder in the place of that link.',
        ];
  return new Failure('forbidden', cause, next);
}

async function linkTarget(chunks: AsyncIterable<Buffer>): Promise<Buffer> {
  let target = Buffer.alloc(0);
  for await (const chunk of chunks) target = Buffer.concat([target, chunk]).subarray(0, MAX_LINK_BYTES);
  return target;
}
