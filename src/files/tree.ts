import { createHash, randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream, rmdirSync } from 'node:fs';
import { lstat, mkdir, readdir, readlink, rename, rm, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { errnoOf, Failure } from '../contract/failure.ts';
import type { FileEntry } from '../contract/relay.ts';

// Files and symbolic links below a folder, read and written the same way at both ends of a link.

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

/** The file appears whole or not at all. */
export async function writeEntry(folder: string, { path, kind }: FileEntry, content: Readable): Promise<void> {
  const target = await pathWithin(folder, path);
  await mkdir(dirname(target), { recursive: true });
  const draft = join(dirname(target), `.tmux-claude-${randomUUID()}`);
  // Reading to the end must not close the other direction of a two-way stream.
  const chunks: AsyncIterable<Buffer> = content.iterator({ destroyOnReturn: false });
  try {
    if (kind === 'link') await symlink(await linkTarget(chunks), draft);
    else await pipeline(chunks, createWriteStream(draft, { mode: kind === 'executable' ? 0o777 : 0o666 }));
    await rename(draft, target);
  } finally {
    await rm(draft, { force: true });
  }
}

/** Refuses a path that would leave `folder`, by `..` or through a link. */
export async function pathWithin(folder: string, path: string): Promise<string> {
  const parts = path.split('/');
  let leaves = parts.some((part) => ['', '.', '..'].includes(part) || part.includes('\0'));
  for (let depth = 1; depth < parts.length && !leaves; depth++) {
    leaves = (await lstat(join(folder, ...parts.slice(0, depth))).catch(ifMissing))?.isSymbolicLink() ?? false;
  }
  if (!leaves) return join(folder, path);
  throw new Failure(
    'forbidden',
    `The path "${path}" leads out of ${folder}.`,
    'Rename it, or remove the link above it.',
  );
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

function ifMissing(error: unknown): undefined {
  if (errnoOf(error) !== 'ENOENT' && errnoOf(error) !== 'ENOTDIR') throw error;
  return undefined;
}
