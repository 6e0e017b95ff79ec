import type { Writable } from 'node:stream';
import { Changes } from '../../platform/async/changes.ts';
import type { Collection, Collections } from './view.ts';

type Entries = ReadonlyMap<string, string>;

/** The present state of all that the page shows, as JSON by collection and key. */
export class LiveState {
  readonly changes = new Changes();
  readonly #collections = new Map<Collection, Entries>();

  replace<C extends Collection>(collection: C, entries: Iterable<readonly [string, Collections[C]]>): void {
    this.#store(collection, new Map(Array.from(entries, ([key, value]) => [key, JSON.stringify(value)])));
  }

  /** Adds entries, and drops the oldest that are over `limit`. */
  append<C extends Collection>(collection: C, entries: [string, Collections[C]][], limit: number): void {
    const added = entries.map(([key, value]) => [key, JSON.stringify(value)] as const);
    this.#store(collection, new Map([...(this.#collections.get(collection) ?? []), ...added].slice(-limit)));
  }

  /**
   * Writes all of it to `output`, and then each change, as lines of JSON. A reader that lags gets one line that
   * brings it up to date once it has room, so nothing piles up for it. Returns the function that ends this.
   */
  stream(output: Writable): () => void {
    const sent = new Map<Collection, Entries>();
    const flush = () => {
      if (output.writableNeedDrain) return;
      const changes = [...this.#collections].flatMap(([collection, now]) => {
        const before = sent.get(collection);
        sent.set(collection, now);
        return differences(before, now).map(([key, json]) => `["${collection}",${JSON.stringify(key)},${json}]`);
      });
      if (changes.length > 0) output.write(`[${changes.join(',')}]\n`);
    };
    output.on('drain', flush);
    flush();
    return this.changes.listen(flush);
  }

  #store(collection: Collection, entries: Entries): void {
    if (differences(this.#collections.get(collection), entries).length === 0) return;
    this.#collections.set(collection, entries);
    // Collections that are brought up to date together reach the page together.
    queueMicrotask(() => this.changes.announce());
  }
}

function differences(before: Entries = new Map(), now: Entries): [string, string][] {
  if (before === now) return [];
  const gone = [...before.keys()].filter((key) => !now.has(key)).map((key): [string, string] => [key, 'null']);
  return [...gone, ...[...now].filter(([key, json]) => before.get(key) !== json)];
}
