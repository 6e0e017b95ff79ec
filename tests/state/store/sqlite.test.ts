import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import Database from 'libsql';
import { describe, expect, onTestFinished, test } from 'vitest';
import { migrations } from '../../../src/state/store/migrations.ts';
import { readStore } from '../../../src/state/store/open.ts';
import { openSqliteStore } from '../../../src/state/store/sqlite.ts';
import { record, storeConformance } from './conformance.ts';

function storePath() {
  const folder = mkdtempSync(join(tmpdir(), 'tc-store-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'store.db');
}

describe('the SQLite store', () => {
  storeConformance(() => {
    const path = storePath();
    const location = { kind: 'sqlite', name: path };
    return { open: () => openSqliteStore(path), read: () => readStore(location) };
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

  test("refuses a torn file and another program's database, and leaves them as they are", async () => {
    const [whole, torn, foreign] = [storePath(), storePath(), storePath()];
    await openSqliteStore(whole).commit(
      Array.from({ length: 200 }, (_item, key) => record(String(key), 'x'.repeat(200))),
    );
    expect(statSync(whole).mode & 0o777).toBe(0o600);
    new Database(whole).exec('PRAGMA wal_checkpoint(TRUNCATE)');
    writeFileSync(torn, readFileSync(whole).fill(0, 5 * 4096, 6 * 4096));
    new Database(foreign).exec('CREATE TABLE recipes (name)');

    for (const [path, found] of [
      [torn, /damaged|malformed/],
      [foreign, "another program's"],
    ]) {
      const before = readFileSync(path);
      expect(() => openSqliteStore(path)).toThrow(found);
      expect(readFileSync(path).equals(before)).toBe(true);
    }
  });

  const canMount = process.platform === 'linux' && process.getuid() === 0;
  test.skipIf(!canMount)(
    'on a full disk fails the commit, keeps all that was acknowledged, and goes on with room',
    async () => {
      const path = storePath();
      const ballast = join(dirname(path), 'ballast');
      execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=1m', 'tmpfs', dirname(path)]);
      onTestFinished(() => void execFileSync('umount', ['--lazy', dirname(path)]));
      writeFileSync(ballast, Buffer.alloc(2 ** 19));
      const store = openSqliteStore(path);
      const acknowledged = [];
      const fill = async () => {
        for (;;) {
          const writes = ['a', 'b'].map((half) => record(half + acknowledged.length, 'x'.repeat(9000)));
          await store.commit(writes);
          acknowledged.push(...writes);
        }
      };
      await expect(fill()).rejects.toMatchObject({ code: 'disk_full' });
      expect(acknowledged.length).toBeGreaterThan(2);
      expect(await openSqliteStore(path).load()).toEqual(acknowledged);

      rmSync(ballast);
      await store.commit([record('after', 'room')]);
      expect(await openSqliteStore(path).load()).toEqual([...acknowledged, record('after', 'room')]);
    },
  );
});
