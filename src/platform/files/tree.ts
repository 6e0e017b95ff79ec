import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { lstat, readdir, readlink } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { ifMissing } from '../failure.ts';

// Files and symbolic links below a folder, read the same way at both ends of a link.

export interface FileEntry {
  path: string;
  kind: 'file' | 'executable' | 'link';
  digest: string;
}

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
