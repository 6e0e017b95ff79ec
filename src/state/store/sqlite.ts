import { closeSync, openSync } from 'node:fs';
import Database from 'libsql';
import { diskFull, Failure, isDiskFull, messageOf } from '../../platform/failure.ts';
import { migrations } from './migrations.ts';
import type { Table } from './records.ts';
import { type Contents, newerFormat, type ReplaceableStore } from './replaceable.ts';
import type { Write } from './store.ts';

/** Another process may be reading for an export. */
const BUSY_MS = 5000;

/** Opens the store, and brings an older one up to date. One that is newer or damaged is left as it is. */
export function openSqliteStore(path: string, steps = migrations): ReplaceableStore {
  const database = open(path);
  const inTransaction = (work: () => void) => {
    database.exec('BEGIN IMMEDIATE');
    try {
      work();
      database.exec('COMMIT');
    } catch (error) {
      if (database.inTransaction) database.exec('ROLLBACK');
      throw error;
    }
  };

  let id: string;
  try {
    const format = examine(database, path, steps.length);
    database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL');
    if (format < steps.length) {
      inTransaction(() => database.exec(`${steps.slice(format).join('\n')}\nPRAGMA user_version = ${steps.length}`));
    }
    id = idOf(database);
  } catch (error) {
    database.close();
    throw explain(error, path);
  }

  const upsert = 'INSERT INTO records VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value';
  const put = database.prepare(upsert);
  const remove = database.prepare('DELETE FROM records WHERE kind = ? AND key = ?');
  const write = (writes: Write[]) => {
    for (const { table, key, value } of writes) {
      if (value === undefined) remove.run(table, key);
      else put.run(table, key, JSON.stringify(value));
    }
  };
  const guarded = async <T>(work: () => T): Promise<T> => {
    try {
      return work();
    } catch (error) {
      throw explain(error, path);
    }
  };
  return {
    id,
    name: path,
    load: () => guarded(() => recordsOf(database)),
    commit: (writes) => guarded(() => inTransaction(() => write(writes))),
    replace: (contents) =>
      guarded(() =>
        inTransaction(() => {
          database.exec('DELETE FROM records');
          database.prepare('UPDATE store SET id = ?').run(contents.id);
          write(contents.records);
        }),
      ),
    close: async () => void database.close(),
  };
}

export function readSqliteStore(path: string): Contents | undefined {
  const database = open(path);
  try {
    database.exec('BEGIN');
    if (examine(database, path, migrations.length) === 0) return undefined;
    return { id: idOf(database), records: recordsOf(database) };
  } catch (error) {
    throw explain(error, path);
  } finally {
    if (database.inTransaction) database.exec('ROLLBACK');
    database.close();
  }
}

function open(path: string): Database.Database {
  try {
    closeSync(openSync(path, 'a', 0o600));
    return new Database(path, { timeout: BUSY_MS });
  } catch (error) {
    throw explain(error, path);
  }
}

/** Returns the format. It only reads, and fails unless the file is whole and ours to write. */
function examine(database: Database.Database, path: string, known: number): number {
  const format = Number(one(database, 'PRAGMA user_version'));
  if (format > known) throw newerFormat(path, format, known);
  if (format <= 0 && one(database, 'SELECT count(*) FROM sqlite_schema'))
    throw new Error("it is another program's database");
  const verdict = String(one(database, 'PRAGMA quick_check(1)'));
  if (verdict !== 'ok') throw new Error(`it is damaged (${verdict.replace(/\s+/g, ' ')})`);
  return format;
}

function idOf(database: Database.Database): string {
  const id = one(database, 'SELECT id FROM store');
  if (typeof id !== 'string') throw new Error('it is damaged (its id is gone)');
  return id;
}

function recordsOf(database: Database.Database): Write[] {
  const rows = database.prepare('SELECT kind, key, value FROM records ORDER BY rowid').raw().all();
  return (rows as [Table, string, string][]).map(([table, key, json]) => {
    try {
      return { table, key, value: JSON.parse(json) };
    } catch {
      throw new Error(`it is damaged (the record "${key}" of ${table} is not JSON)`);
    }
  });
}

function one(database: Database.Database, sql: string): unknown {
  return (database.prepare(sql).raw().all() as unknown[][])[0]?.[0];
}

function explain(error: unknown, path: string): Failure {
  if (error instanceof Failure) return error;
  const cause = messageOf(error);
  if (isDiskFull(cause)) return diskFull(`writing ${path}`);
  const next =
    'Check the disk and its free space. If the file is damaged, restore it or move it aside to start afresh.';
  return new Failure('store_unusable', `${path} cannot be used: ${cause}.`, next);
}
