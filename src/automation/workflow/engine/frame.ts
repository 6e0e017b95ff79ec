import { sizeOf } from '../expression/values.ts';
import { LIMITS, LimitReached } from '../limits.ts';

/** What the frames of one run share. */
export interface ChangeTracker {
  /** By key, what has changed since it was last stored. Undefined is a removal. */
  changed: Map<string, unknown>;
  size: number;
}

/**
 * A node in the tree of all that a run must remember. Each value is a record of its own, so a step stores only what it
 * changes; and a block that ends clears its frame, so the tree does not grow with the steps that are done.
 */
export class Frame {
  readonly #values = new Map<string, { value: unknown; size: number }>();
  readonly #children = new Map<string, Frame>();

  constructor(
    private readonly tracker: ChangeTracker,
    private readonly key = '',
  ) {}

  get<T>(name: string): T | undefined {
    return this.#values.get(name)?.value as T | undefined;
  }

  /** The value must be JSON, and must never change afterwards. */
  set<T>(name: string, value: T): T {
    const size = value === undefined ? 0 : sizeOf(value);
    const total = this.tracker.size + size - (this.#values.get(name)?.size ?? 0);
    if (total > LIMITS.stateCharacters)
      throw new LimitReached("The run's variables are over the limit of 64 MiB.", 'Keep bulk data in files.');
    this.tracker.size = total;
    this.tracker.changed.set(this.#keyOf(name), value);
    if (value === undefined) this.#values.delete(name);
    else this.#values.set(name, { value, size });
    return value;
  }

  /** Decided once: a resumed run gets the same. */
  once<T>(name: string, decide: () => T): T {
    return this.#values.has(name) ? (this.get(name) as T) : this.set(name, decide());
  }

  count(name: string): number {
    return this.set(name, (this.get<number>(name) ?? 0) + 1);
  }

  values<T = unknown>(): Record<string, T> {
    return Object.fromEntries([...this.#values].map(([name, { value }]) => [name, value as T]));
  }

  child(name: string | number): Frame {
    const child = this.#children.get(String(name)) ?? new Frame(this.tracker, this.#keyOf(String(name)));
    this.#children.set(String(name), child);
    return child;
  }

  children(): [string, Frame][] {
    return [...this.#children];
  }

  /** This frame and all below it. */
  all(): Frame[] {
    return [this, ...[...this.#children.values()].flatMap((child) => child.all())];
  }

  drop(name: string | number): void {
    this.#children.get(String(name))?.clear();
    this.#children.delete(String(name));
  }

  clear(): void {
    for (const name of [...this.#values.keys()]) this.set(name, undefined);
    for (const name of [...this.#children.keys()]) this.drop(name);
  }

  restore(key: string, value: unknown): void {
    const names = key.split('/').slice(1).map(unescaped);
    names
      .slice(0, -1)
      .reduce<Frame>((frame, name) => frame.child(name), this)
      .set(names.at(-1) ?? '', value);
  }

  #keyOf(name: string): string {
    return `${this.key}/${name.replace(/[^\w.-]/g, (character) => `%${character.charCodeAt(0)};`)}`;
  }
}

function unescaped(name: string): string {
  return name.replace(/%(\d+);/g, (_all, code) => String.fromCharCode(Number(code)));
}
