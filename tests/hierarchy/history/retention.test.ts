import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { cursorBeforeLast, eventsAfter } from '../../../src/hierarchy/history/select.ts';
import { EVENT_BYTES_KEPT, EVENTS_KEPT, recordEvent } from '../../../src/state/store/history.ts';
import { openSqliteStore } from '../../../src/state/store/sqlite.ts';
import { State } from '../../../src/state/store/state.ts';

async function historyOf(count, eventAt) {
  const folder = mkdtempSync(join(tmpdir(), 'tc-history-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const state = await State.load(openSqliteStore(join(folder, 'store.db')));
  await state.change((draft) => {
    for (let index = 0; index < count; index++) recordEvent(draft, eventAt(index));
  });
  return state;
}

test('only the newest events are kept, and a reader learns how many it has missed', async () => {
  const state = await historyOf(EVENTS_KEPT + 5, () => ({ type: 'a.b', text: 'Small.' }));
  expect(state.all('events')).toHaveLength(EVENTS_KEPT);
  expect(eventsAfter(state, {}, 2, 1)).toMatchObject({
    events: [{ sequence: 6 }],
    cursor: 6,
    hasMore: true,
    missed: 3,
  });
});

test('large events are cut, and kept only up to a size', async () => {
  const text = '語'.repeat(5000);
  const state = await historyOf(1000, () => ({ type: 'a.b', text, data: { text } }));
  const sizes = state.all('events').map((event) => Buffer.byteLength(JSON.stringify(event)));
  expect(Math.max(...sizes)).toBeLessThan(7000);
  expect(EVENT_BYTES_KEPT - sizes.reduce((sum, size) => sum + size)).toSatisfy((room) => room >= 0 && room < 7000);
  expect(state.all('events').at(-1).sequence).toBe(1000);
});

test('paging yields the newest matching events, each once and in order', async () => {
  const kinds = ['a.x', 'a.y', 'ab.x'];
  const state = await historyOf(300, (index) => ({
    type: kinds[((index * index) % 7) % 3],
    text: 'x'.repeat(index * 3),
  }));
  const filters = fc.constantFrom([undefined, /./], [['a'], /^a\./], [['a.y', 'ab'], /y|b/], [['c'], /c/]);
  const property = fc.property(
    filters,
    fc.nat(400),
    fc.integer({ min: 1, max: 400 }),
    ([types, pattern], last, limit) => {
      const seen = [];
      for (let page = { cursor: cursorBeforeLast(state, { types }, last), hasMore: true }; page.hasMore; ) {
        page = eventsAfter(state, { types }, page.cursor, limit);
        seen.push(...page.events.map(({ sequence }) => sequence));
      }
      const wanted = state.all('events').flatMap(({ type, sequence }) => (pattern.test(type) ? sequence : []));
      expect(seen).toEqual(wanted.slice(Math.max(0, wanted.length - last)));
    },
  );
  fc.assert(property, { seed: 5 });
});
