import fc from 'fast-check';
import { expect, test } from 'vitest';
import { State } from '../../../src/state/store/state.ts';

export const record = (key, value) => ({ table: 'contexts', key, value });

/** What every store does. `newPlace` gives an empty place, with `open` and `read` for it. */
export function storeConformance(newPlace) {
  test('keeps its id, and its records in the order in which they were made', async () => {
    const place = await newPlace();
    expect(await place.read()).toBeUndefined();
    const first = await place.open();
    await first.commit([record('z', 'old'), record('a "b"', "it's \0 \ud800"), record('gone', '')]);
    await first.commit([record('z', 'new'), record('gone', undefined)]);
    await first.close();

    const second = await place.open();
    expect(await second.load()).toEqual([record('z', 'new'), record('a "b"', "it's \0 \ud800")]);
    expect(second.id).toBe(first.id);
    expect((await (await newPlace()).open()).id).not.toBe(first.id);
  });

  test('commits all of a change or none', async () => {
    const place = await newPlace();
    const state = await State.load(await place.open());
    const change = state.change((draft) => {
      draft.put('contexts', 'first', 'fine');
      draft.put('counters', 'second', 1n);
    });
    await expect(change).rejects.toThrow();
    expect([(await place.read()).records, state.all('contexts')]).toEqual([[], []]);
  });

  test('holds what a map would after any commits, and can be read while it is open', async () => {
    const place = await newPlace();
    const store = await place.open();
    const model = new Map();
    const write = fc.tuple(
      fc.constantFrom('a', 'b', '', ' ', '語', '10', '9'),
      fc.option(fc.json(), { nil: undefined, freq: 3 }),
    );
    const property = fc.asyncProperty(fc.array(write), async (writes) => {
      await store.commit(writes.map(([key, value]) => record(key, value)));
      for (const [key, value] of writes) value === undefined ? model.delete(key) : model.set(key, value);
      expect((await place.read()).records).toEqual([...model].map(([key, value]) => record(key, value)));
    });
    await fc.assert(property, { seed: 5, numRuns: 30 });
  });

  test('is replaced whole, with many records and large ones', async () => {
    const place = await newPlace();
    const store = await place.open();
    await store.commit([record('old', 'text')]);
    const many = Array.from({ length: 12_000 }, (_item, index) => record(String(12_000 - index), index));
    const contents = { id: '0badcafe', records: [...many, record('large', 'x'.repeat(2 ** 20))] };
    await store.replace(contents);
    await store.close();
    const reopened = await place.open();
    expect({ id: reopened.id, records: await reopened.load() }).toEqual(contents);
  });
}
