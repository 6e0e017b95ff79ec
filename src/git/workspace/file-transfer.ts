import { finishAll } from '../../platform/async/finish-all.ts';
import { Failure } from '../../platform/failure.ts';
import { contentOf, type FileEntry } from '../../platform/files/tree.ts';
import { writeEntry } from '../../platform/files/write-within.ts';
import { copyAll } from '../../protocol/link/splice.ts';
import { fileEntry } from '../../protocol/relay.ts';
import type { Relay } from '../../protocol/relay-client.ts';

const FILES_AT_ONCE = 16;
const MAX_FILES = 1_000_000;

export async function listFiles(relay: Relay, folder: string, signal: AbortSignal): Promise<FileEntry[]> {
  const entries: FileEntry[] = [];
  const tooMany = new AbortController();
  const onNote = (note: unknown) => {
    if (entries.push(fileEntry.parse(note)) <= MAX_FILES) return;
    tooMany.abort(
      new Failure('limit_reached', `${folder} has over a million files.`, 'Remove those that you do not need.'),
    );
  };
  await relay.call('listFiles', { folder }, { onNote, signal: AbortSignal.any([signal, tooMany.signal]) });
  return entries;
}

export function sendFiles(relay: Relay, hostFolder: string, folder: string, entries: FileEntry[]): Promise<void> {
  return eachFile(entries, async (entry) => {
    const content = await contentOf(hostFolder, entry);
    const failed = new AbortController();
    const { exchange, result } = relay.open('putFile', { folder, entry }, { signal: failed.signal });
    await Promise.all([result, copyAll(content, exchange.stream)]).finally(() => failed.abort());
  });
}

/** The file is written under the name `as`. */
export async function receiveFile(
  relay: Relay,
  folder: string,
  entry: FileEntry,
  hostFolder: string,
  as: string,
  signal: AbortSignal,
) {
  const failed = new AbortController();
  const { exchange, result } = relay.open(
    'getFile',
    { folder, entry },
    { signal: AbortSignal.any([signal, failed.signal]) },
  );
  const written = writeEntry(hostFolder, { ...entry, path: as }, exchange.stream).catch((error) => {
    failed.abort();
    throw error;
  });
  await finishAll<unknown>([written, result]);
}

export async function eachFile<T>(items: T[], work: (item: T) => Promise<void>): Promise<void> {
  const queue = items.values();
  const worker = async () => {
    for (const item of queue) await work(item);
  };
  await finishAll(Array.from({ length: FILES_AT_ONCE }, worker));
}
