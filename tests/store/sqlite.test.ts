import { mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { migrations } from '../../src/store/migrations.ts';
import { openSqliteStore } from '../../src/store/sqlite.ts';
import { State } from '../../src/store/state.ts';

function storePath() {
  const folder = mkdtempSync(join(tmpdir(), 'tc-store-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'store.db');
}

const record = (key, value) => ({ table: 'contexts', key, value });

describe('the SQLite store', () => {
  test('keeps its id, and its records in the order in which they were made', async () => {
    const path = storePath();
    const first = openSqliteStore(path);
    await first.commit([record('z', 'old'), record('a', "it's \0 \ud800"), record('gone', '')]);
    await first.commit([record('z', 'new'), record('gone', undefined)]);
    await first.close();

    const second = openSqliteStore(path);
    expect(await second.load()).toEqual([record('z', 'new'), record('a', "it's \0 \ud800")]);
    expect([second.id, statSync(path).mode & 0o777]).toEqual([first.id, 0o600]);
    expect(openSqliteStore(storePath()).id).not.toBe(first.id);
  });

  test('commits all of a change or none', async () => {
    const store = openSqliteStore(storePath());
    const state = await State.load(store);
    const change = state.change((draft) => {
      draft.put('contexts', 'first', 'fine');
      draft.put('counters', 'second', 1n);
    });
    await expect(change).rejects.toThrow();
    expect([await store.load(), state.all('contexts')]).toEqual([[], []]);
  });

  test('migrates an older format, and a failed migration changes nothing', async () => {
    const path = storePath();
    const old = openSqliteStore(path);
    await old.commit([record('kept', 'text')]);
    await old.close();
    const rename = "UPDATE records SET key = 'renamed';";

    expect(() => openSqliteStore(path, [...migrations, rename, 'NOT SQL;'])).toThrow('cannot be used');
    expect(await openSqliteStore(path).load()).toEqual([record('kept', 'text')]);
    expect(await openSqliteStore(path, [...migrations, rename]).load()).toEqual([record('renamed', 'text')]);
  });

  test('refuses a newer format, and leaves it as it is', async () => {
    const path = storePath();
    await openSqliteStore(path, [...migrations, 'CREATE TABLE later (x);']).close();
    const before = readFileSync(path);
    expect(() => openSqliteStore(path)).toThrow(`has format ${migrations.length + 1}`);
    expect(readFileSync(path).equals(before)).toBe(true);
  });
});
