import { appendFileSync, copyFileSync, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test } from 'vitest';
import { takeSocketLock } from '../../../src/hub/deputy/remote/lock.ts';
import { openLogFileStore } from '../../../src/state/store/log-file.ts';
import { scratchFolder } from '../../environment/providers/ssh/sshd.ts';
import { record, storeConformance } from '../../state/store/conformance.ts';

function newPlace() {
  const path = join(scratchFolder(), 'store.jsonl');
  const open = (file = path) => {
    const store = openLogFileStore(file);
    onTestFinished(() => store.close());
    // Nothing is ever imported into one, so the suite's large contents go in as a commit.
    const replace = ({ id, records }) => {
      writeFileSync(file, `${JSON.stringify({ format: 1, id })}\n`);
      return open(file).commit(records);
    };
    return { ...store, replace };
  };
  // Opening rewrites the file, so this reads a copy: what a deputy would find if the open one were killed now.
  const read = async () => {
    if (!existsSync(path)) return undefined;
    copyFileSync(path, `${path}.copy`);
    return { records: await open(`${path}.copy`).load() };
  };
  return { path, open, read };
}

describe("a deputy's store", () => {
  storeConformance(newPlace);

  test('drops a commit that was cut off, at whichever byte, and goes on', async () => {
    const { path, open, read } = newPlace();
    await open().commit([record('kept', '語')]);
    const [whole, line] = [readFileSync(path), Buffer.from(JSON.stringify([record('a', '語'), record('b', 1)]))];
    for (let length = 0; length <= line.length; length += 7) {
      writeFileSync(path, Buffer.concat([whole, line.subarray(0, length)]));
      await open().commit([record('next', length)]);
      expect((await read()).records).toEqual([record('kept', '語'), record('next', length)]);
    }
  });

  test('does not grow with rewrites of one record', async () => {
    const { path, open, read } = newPlace();
    const store = open();
    for (let count = 0; count < 40; count++) await store.commit([record('one', `${count}`.padEnd(200_000))]);
    expect(statSync(path).size).toBeLessThan(2_000_000);
    expect((await read()).records[0].value.trim()).toBe('39');
  });

  test('leaves a damaged or newer file as it is', async () => {
    const { path, open } = newPlace();
    await open().commit([record('kept', 'text')]);
    appendFileSync(path, 'rubbish\n[]\n');
    for (const text of [readFileSync(path, 'utf8'), '{"format":99,"id":"0badcafe"}\n', '']) {
      writeFileSync(path, text);
      expect(open).toThrow(expect.objectContaining({ code: 'store_unusable' }));
      expect(readFileSync(path, 'utf8')).toBe(text);
    }
  });
});

test("of many that want a dead deputy's lock, one gets it", async () => {
  const folder = scratchFolder();
  const socket = join(folder, 'dead.sock');
  const holder =
    "const [s, l] = process.argv.slice(1); require('net').createServer().listen(s, () => { require('fs').symlinkSync(s, l); process.kill(process.pid, 'SIGKILL') })";
  await execa(process.execPath, ['-e', holder, socket, join(folder, '1')], { reject: false });
  const won = await Promise.all(Array.from({ length: 8 }, () => takeSocketLock(folder)));
  expect(won.filter(Boolean)).toHaveLength(1);
  expect([await takeSocketLock(folder), existsSync(socket)]).toEqual([false, false]);
});
