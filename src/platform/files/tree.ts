import { createHash, randomUUID } from 'node:crypto';
import {
  createReadStream,
  createWriteStream,
  lstatSync,
  mkdirSync,
  openSync,
  realpathSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { lstat, readdir, readlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Failure, ifMissing } from '../failure.ts';

// Files and symbolic links below a folder, read and written the same way at both ends of a link.

export interface FileEntry {
  path: string;
  kind: 'file' | 'executable' | 'link';
  digest: string;
}

const MAX_LINK_BYTES = 4096;

export async function listTree(folder: string, below = ''): Promise<FileEntry[]> {
  const entries: FileEntry[] = [];
  for (const item of await readdir(join(folder, below), { withFileTypes: true })) {
    const path = join(below, item.name);
    const found = item.isDirectory() ? await listTree(folder, path) : [await describe(folder, path)];
    for (const entry of found) if (entry) entries.push(entry);
  }
  return entries;
}

/** Undefined where there is neither a file nor a link. */
export async function describe(folder: string, path: string): Promise<FileEntry | undefined> {
  const stats = await lstat(join(folder, path)).catch(ifMissing);
  if (!stats?.isFile() && !stats?.isSymbolicLink()) return undefined;
  const kind = stats.isSymbolicLink() ? 'link' : stats.mode & 0o100 ? 'executable' : 'file';
  const hash = createHash('sha256');
  for await (const chunk of await contentOf(folder, { path, kind })) hash.update(chunk);
  return { path, kind, digest: hash.digest('base64url') };
}

/** A link's content is its target. */
export async function contentOf(folder: string, { path, kind }: Omit<FileEntry, 'digest'>): Promise<Readable> {
  const file = join(folder, path);
  return kind === 'link' ? Readable.from([Buffer.from(await readlink(file))]) : createReadStream(file);
}

/** Makes `folder` if it is missing, and follows the user's own links to it, for the functions below. */
export function realFolder(folder: string): string {
  mkdirSync(folder, { recursive: true });
  return realpathSync(folder);
}

/** The file appears whole or not at all. */
export async function writeEntry(folder: string, { path, kind }: Omit<FileEntry, 'digest'>, content: Readable) {
  const target = () => pathWithin(folder, path);
  const draftName = `.tmux-claude-${randomUUID()}`;
  const draft = () => join(dirname(target()), draftName);
  // Reading to the end must not close the other direction of a two-way stream.
  const chunks: AsyncIterable<Buffer> = content.iterator({ destroyOnReturn: false });
  const link = kind === 'link' ? await linkTarget(chunks) : undefined;
  mkdirSync(dirname(target()), { recursive: true });
  try {
    if (link) symlinkSync(link, draft());
    else {
      const fd = openSync(draft(), 'wx', kind === 'executable' ? 0o777 : 0o666);
      await pipeline(chunks, createWriteStream('', { fd }));
    }
    renameSync(draft(), target());
  } catch (error) {
    rmSync(draft(), { force: true });
    throw error;
  }
}

/** Also removes the folders that it leaves empty, since a file or a link may be about to take the name of one. */
export function removeEntry(folder: string, path: string): void {
  const target = pathWithin(folder, path);
  rmSync(target);
  removeEmptyFolders(dirname(target), `${folder}/`);
}

/**
 * Refuses a path that would leave `folder`, by `..` or through a link. That includes a link in the place of `folder`
 * or above it, which a copy of an outer folder could have brought.
 *
 * The answer holds only until the next `await`, when another file that is on its way may arrive as a link. So every
 * change to the disk is a synchronous call that asks again.
 */
export function pathWithin(folder: string, path: string): string {
  const target = join(folder, path);
  const isPlain = path.split('/').every((part) => !['', '.', '..'].includes(part) && !part.includes('\0'));
  if (isPlain && !isBelowLink(target)) return target;
  throw new Failure(
    'forbidden',
    `The path "${path}" leads out of ${folder}.`,
    'Rename it, or remove the link above it.',
  );
}

function isBelowLink(path: string): boolean {
  let above = '';
  for (const part of path.split('/').slice(1, -1)) {
    above += `/${part}`;
    const stats = lstatSync(above, { throwIfNoEntry: false });
    if (!stats?.isDirectory()) return stats?.isSymbolicLink() ?? false;
  }
  return false;
}

/** Removes `folder` and those of its parents that start with `top`, as far as they are empty. */
export function removeEmptyFolders(folder: string, top: string): void {
  try {
    for (let current = folder; current.startsWith(top); current = dirname(current)) rmdirSync(current);
  } catch {
    // Something has been put there since, and it stays.
  }
}

async function linkTarget(chunks: AsyncIterable<Buffer>): Promise<Buffer> {
  let target = Buffer.alloc(0);
  for await (const chunk of chunks) target = Buffer.concat([target, chunk]).subarray(0, MAX_LINK_BYTES);
  return target;
}
