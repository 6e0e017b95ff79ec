import { join } from 'node:path';
import { Failure } from '../../platform/failure.ts';
import { writePrivateFile } from '../../platform/files/private-file.ts';
import type { Home } from '../settings/home.ts';
import { toExportFile } from './export-file.ts';
import { locateStore, STORE_VARIABLE, type StoreLocation } from './location.ts';
import { markMovedOut, unmarkMovedOut } from './moved-out.ts';
import { openToReplace, readStore } from './open.ts';
import type { Contents } from './replaceable.ts';
import type { Write } from './store.ts';

export function refuseIfUsed({ name }: StoreLocation, records: Write[]): void {
  if (!isUsed(records)) return;
  const next = 'Pass --replace to overwrite it. What it holds is then saved to a file first.';
  throw new Failure('already_exists', `${name} is not empty: it has ${records.length} records.`, next);
}

/** Makes `contents` the whole of the store. The caller holds the home's lock. Resolves with the backup's path, if any. */
export async function moveIn(home: Home, location: StoreLocation, contents: Contents, mayReplace: boolean) {
  const store = await openToReplace(home, location, { log() {}, onLost() {} });
  try {
    const records = await store.load();
    if (!mayReplace) refuseIfUsed(location, records);
    const backup = isUsed(records) ? join(home.state, 'backups', `${store.id}-${Date.now()}.json`) : undefined;
    if (backup) writePrivateFile(backup, JSON.stringify(toExportFile({ id: store.id, records })));
    await store.replace(contents);
    if (location.kind === 'sqlite') unmarkMovedOut(home);
    else if (await isInSqlite(home, contents)) markMovedOut(home, location);
    return backup;
  } finally {
    await store.close();
  }
}

async function isInSqlite(home: Home, { id }: Contents): Promise<boolean> {
  const left = await readStore(locateStore(home, { [STORE_VARIABLE]: 'sqlite' })).catch(() => undefined);
  return left?.id === id;
}

/** A hub that has only been started and stopped has stored no more than that answer. */
function isUsed(records: Write[]): boolean {
  return records.some(({ table }) => table !== 'requests');
}
