// How a run knows its own containers and volumes, on an engine that it may share.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

/** The scratch folder of the `npm test` that this process belongs to. */
const ownRun = process.env.TEST_RUN_FOLDER;

/** For a container that a test makes itself. Its value is the run's folder. */
export const RUN_LABEL = 'tmux-claude.test-run';
export const runLabels = ownRun ? { [RUN_LABEL]: ownRun } : {};

const claimsOf = (run) => join(run, 'stores');

/** Whatever carries this store's label is then removed when the run ends. */
export function claimStore(storeId, run = ownRun) {
  if (!run) return;
  mkdirSync(claimsOf(run), { recursive: true });
  writeFileSync(join(claimsOf(run), storeId), '');
}

/** Claims the store of every hub that has its home somewhere in the folder. */
export function claimStoresIn(folder, run = ownRun) {
  if (!run) return;
  for (const entry of entriesOf(folder)) {
    const path = join(folder, entry.name);
    if (entry.isDirectory() && !['node_modules', '.git'].includes(entry.name)) claimStoresIn(path, run);
    const storeId = entry.isFile() && entry.name === 'store.db' && idOf(path);
    if (storeId) claimStore(storeId, run);
  }
}

export function claimedStores(run) {
  return entriesOf(claimsOf(run)).map(({ name }) => name);
}

function entriesOf(folder) {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** Undefined for a store that a test has damaged. */
function idOf(file) {
  const Database = createRequire(import.meta.url)('libsql');
  let database;
  try {
    database = new Database(file);
    return database.prepare('SELECT id FROM store').get().id;
  } catch {
    return undefined;
  } finally {
    database?.close();
  }
}
