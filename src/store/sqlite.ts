import { closeSync, openSync } from 'node:fs';
import Database from 'libsql';
import { diskFull, Failure, isDiskFull, messageOf } from '../contract/failure.ts';
import { migrations } from './migrations.ts';
import type { Table } from './records.ts';
import type { Store } from './store.ts';

/** Opens the store, and brings an older one up to date. One that is newer or damaged is left as it is. */
export function openSqliteStore(path: string, steps = migrations): Store {
  closeSync(openSync(path, 'a', 0o600));
  const database = new Database(path);
  const one = (sql: string) => (database.prepare(sql).raw().get() as unknown[])[0];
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
    const format = Number(one('PRAGMA user_version'));
    if (format > steps.length) {
      const found = `${path} has format ${format}, and this tmux-claude knows up to ${steps.length}.`;
      throw new Failure('store_unusable', found, 'Upgrade tmux-claude.');
    }
    database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL');
    if (format < steps.length) {
      inTransaction(() => database.exec(`${steps.slice(format).join('\n')}\nPRAGMA user_version = ${steps.length}`));
    }
    id = String(one('SELECT id FROM store'));
  } catch (error) {
    database.close();
    throw explain(error, path);
  }

  const upsert = 'INSERT INTO records VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value';
  const put = database.prepare(upsert);
  const remove = database.prepare('DELETE FROM records WHERE kind = ? AND key = ?');
  const guarded = async <T>(work: () => T): Promise<T> => {
    try {
      return work();
    } catch (error) {
      throw explain(error, path);
    }
  };
  return {
    id,
    load: () =>
      guarded(() => {
        const rows = database.prepare('SELECT kind, key, value FROM records ORDER BY rowid').raw().all();
        return (rows as [Table, string, string][]).map(([table, key, json]) => ({
          table,
          key,
          value: JSON.parse(json),
        }));
      }),
    commit: (writes) =>
      guarded(() =>
        inTransaction(() => {
          for (const { table, key, value } of writes) {
            if (value === undefined) remove.run(table, key);
            else put.run(table, key, JSON.stringify(value));
          }
        }),
      ),
    close: async () => void database.close(),
  };
}

function explain(error: unknown, path: string): Failure {
  if (error instanceof Failure) return error;
  const cause = messageOf(error);
  if (isDiskFull(cause)) return diskFull(`writing ${path}`);
  const next =
    'Check the disk and its free space. If the file is damaged, restore it or move it aside to start afresh.';
  return new Failure('store_unusable', `${path} cannot be used: ${cause}.`, next);
}
