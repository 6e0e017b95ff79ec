import type { Failure } from '../failure.ts';
import { untilAborted, waitAtMost } from './deadline.ts';
import { KeyedMutex } from './keyed-mutex.ts';
import { Scope } from './scope.ts';

/** What work that was ended gets to take back its half-done steps, before the turn passes on regardless. */
const TIDYING_MS = 2000;

/** Lets the work under each key take turns, and ends it on demand. */
export class Turns {
  readonly #mutex = new KeyedMutex();
  /** Weak, since nobody says when they are done with a scope. */
  readonly #scopes = new Map<string, Set<WeakRef<Scope>>>();
  readonly #forgotten = new FinalizationRegistry<[string, WeakRef<Scope>]>(([key, entry]) => {
    const scopes = this.#scopes.get(key);
    if (scopes?.delete(entry) && scopes.size === 0) this.#scopes.delete(key);
  });

  /** A scope that `interrupt` ends. */
  open(key: string): Scope {
    const scope = new Scope();
    const scopes = this.#scopes.get(key) ?? new Set();
    const entry = new WeakRef(scope);
    this.#scopes.set(key, scopes.add(entry));
    this.#forgotten.register(scope, [key, entry]);
    return scope;
  }

  interrupt(key: string, reason: Failure): void {
    for (const entry of [...(this.#scopes.get(key) ?? [])]) entry.deref()?.end(reason);
  }

  /** Fails as soon as `scope` ends, whether `work` has begun or not. */
  take<T>(key: string, scope: Scope, work: () => Promise<T>): Promise<T> {
    const result = new Promise<T>((resolve, reject) => {
      void this.#mutex.run(key, async () => {
        if (scope.signal.aborted) return;
        const working = (async () => work())().then(resolve, reject);
        await untilAborted(scope.signal, working).catch(() => waitAtMost(TIDYING_MS, working));
      });
    });
    return untilAborted(scope.signal, result);
  }
}
