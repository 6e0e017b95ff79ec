import { statfs } from 'node:fs/promises';
import { waitAtMost } from '../async/deadline.ts';

/** Less than one commit or one page of a transcript may need. */
const LEAST_BYTES = 256 * 1024;
const LEAST_FILES = 8;
const ANSWER_MS = 500;

/** A file system that hangs keeps a thread, so it is asked only once at a time. */
const asking = new Map<string, Promise<string | undefined>>();

/** Of the folders that lie on a disk with no room for more bytes or files, the first on each such disk. */
export async function foldersOnFullDisks(folders: string[]): Promise<string[]> {
  const disks = await Promise.all(folders.map((folder) => waitAtMost(ANSWER_MS, diskIfFull(folder))));
  return folders.filter((_folder, index) => disks[index] !== undefined && disks.indexOf(disks[index]) === index);
}

/** Resolves with something that tells this disk from others. */
function diskIfFull(folder: string): Promise<string | undefined> {
  const ask = async () => {
    const { type, bsize, blocks, bfree, bavail, files, ffree } = await statfs(folder);
    const freeBytes = bsize * (process.getuid?.() === 0 ? bfree : bavail);
    // Some file systems count neither.
    const isFull = (blocks > 0 && freeBytes < LEAST_BYTES) || (files > 0 && ffree < LEAST_FILES);
    return isFull ? `${type} ${blocks}` : undefined;
  };
  const answer =
    asking.get(folder) ??
    ask()
      .catch(() => undefined)
      .finally(() => asking.delete(folder));
  asking.set(folder, answer);
  return answer;
}
