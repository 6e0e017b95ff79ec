import { Changes } from '../../platform/async/changes.ts';
import { KeyedMutex } from '../../platform/async/keyed-mutex.ts';
import { log } from '../../platform/log.ts';
import type { Table, Tables } from './records.ts';
import type { Store, Write } from './store.ts';

/** The writes of one change. `get` sees them; `State` does not until they are stored. */
export interface Draft {
  get<T extends Table>(table: T, key: string): Tables[T] | undefined;
  put<T extends Table>(table: T, key: string, value: Tables[T]): void;
  /** Does nothing if the record is gone. */
  patch<T extends 'environments' | 'hierarchies' | 'delegations' | 'instances' | 'messages'>(
    table: T,
    key: string,
    fields: Partial<Tables[T]>,
  ): void;
  remove(table: Table, key: string): void;
  /** The counter's next number, above `floor`. */
  next(counter: string, floor?: number): number;
}

/** One write of a change, with the record as it was just before. */
export type Edit = { [T in Table]: { table: T; key: string; before?: Tables[T]; after?: Tables[T] } }[Table];

const TRY_AGAIN_MS = 2000;

/** The store's records in memory. Reading costs nothing, and what can be read is already on disk, but see `insist`. */
export class State {
  readonly changes = new Changes();
  readonly #tables = new Map<Table, Map<string, unknown>>();
  readonly #turns = new KeyedMutex();
  readonly #editListeners: ((draft: Draft, edit: Edit) => void)[] = [];

  /** Writes that are in force although the store has refused them. The next commit takes them along. */
  #unstored = new Map<string, Write>();
  #nextTry: NodeJS.Timeout | undefined;

  static async load(store: Store): Promise<State> {
    const state = new State(store);
    state.#apply(await store.load());
    return state;
  }

  private constructor(private readonly store: Store) {}

  get storeId(): string {
    return this.store.id;
  }

  get storeName(): string | undefined {
    return this.store.name;
  }

  get<T extends Table>(table: T, key: string): Tables[T] | undefined {
    return this.table(table).get(key);
  }

  /** In the order in which they were made. */
  all<T extends Table>(table: T): Tables[T][] {
    return [...this.table(table).values()];
  }

  table<T extends Table>(table: T): ReadonlyMap<string, Tables[T]> {
    return this.#rows(table) as Map<string, Tables[T]>;
  }

  /** Changes run one at a time, so what `edit` reads still holds when it is stored. If it throws, nothing changes. */
  change<R>(edit: (draft: Draft) => R): Promise<R> {
    return this.#change(edit, false);
  }

  /** For stops, which must work on a full disk too: if the store refuses the change, it holds in memory all the same. */
  insist<R>(edit: (draft: Draft) => R): Promise<R> {
    return this.#change(edit, true);
  }

  /** Whether something that was insisted on is not on disk yet. */
  get isBehind(): boolean {
    return this.#unstored.size > 0;
  }

  /** `listener` sees each write as it is drafted, and may add further ones to the same change. */
  onEdit(listener: (draft: Draft, edit: Edit) => void): void {
    this.#editListeners.push(listener);
  }

  close(): Promise<void> {
    return this.#turns.run('', () => this.store.close());
  }

  #change<R>(edit: (draft: Draft) => R, insists: boolean): Promise<R> {
    return this.#turns.run('', async () => {
      const writes = new Map<string, Write>();
      const result = edit(this.#draft(writes));
      if (writes.size === 0 && !(insists && this.isBehind)) return result;
      const all = this.isBehind ? new Map([...this.#unstored, ...writes]) : writes;
      try {
        await this.store.commit([...all.values()]);
        this.#unstored = new Map();
      } catch (error) {
        if (!insists) throw error;
        if (writes.size > 0) log('A stop could not be stored', error);
        this.#unstored = all;
        clearTimeout(this.#nextTry);
        this.#nextTry = setTimeout(() => void this.insist(() => {}), TRY_AGAIN_MS).unref();
      }
      if (writes.size === 0) return result;
      this.#apply([...writes.values()]);
      this.changes.announce();
      return result;
    });
  }

  #draft(writes: Map<string, Write>): Draft {
    const write = (table: Table, key: string, value?: unknown) => {
      const edit = { table, key, before: get(table, key), after: value } as Edit;
      writes.set(`${table} ${key}`, { table, key, value });
      for (const listener of this.#editListeners) listener(draft, edit);
    };
    const get = <T extends Table>(table: T, key: string) => {
      const written = writes.get(`${table} ${key}`);
      return written ? (written.value as Tables[T] | undefined) : this.get(table, key);
    };
    const draft: Draft = {
      get,
      put: write,
      remove: (table, key) => write(table, key),
      patch(table, key, fields) {
        const record = get(table, key);
        if (record) write(table, key, { ...record, ...fields });
      },
      next(counter, floor = 0) {
        const number = Math.max(get('counters', counter) ?? 0, floor) + 1;
        write('counters', counter, number);
        return number;
      },
    };
    return draft;
  }

  #apply(writes: Write[]): void {
    for (const { table, key, value } of writes) {
      if (value === undefined) this.#rows(table).delete(key);
      else this.#rows(table).set(key, value);
    }
  }

  #rows(table: Table): Map<string, unknown> {
    const rows = this.#tables.get(table) ?? new Map<string, unknown>();
    this.#tables.set(table, rows);
    return rows;
  }
}
