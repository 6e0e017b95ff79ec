import { untilAborted, waitAtMost } from '../../platform/async/deadline.ts';
import { KeyedMutex } from '../../platform/async/keyed-mutex.ts';
import { Scope } from '../../platform/async/scope.ts';
import type { Failure } from '../../platform/failure.ts';

/** What work that was ended gets to take back its half-done steps, before the turn passes on regardless. */
const TIDYING_MS = 2000;

/** Lets work on each hierarchy's workspace take turns, and ends it on demand. */
export class Turns {
  readonly #mutex = new KeyedMutex();
  /** Weak, since nobody says when they are done with a repository. */
  readonly #scopes = new Map<string, Set<WeakRef<Scope>>>();
  readonly #forgotten = new FinalizationRegistry<[string, WeakRef<Scope>]>(([hierarchyId, entry]) => {
    const scopes = this.#scopes.get(hierarchyId);
    if (scopes?.delete(entry) && scopes.size === 0) this.#scopes.delete(hierarchyId);
  });

  /** A scope that `interrupt` ends. */
  open(hierarchyId: string): Scope {
    const scope = new Scope();
    const scopes = this.#scopes.get(hierarchyId) ?? new Set();
    const entry = new WeakRef(scope);
    this.#scopes.set(hierarchyId, scopes.add(entry));
    this.#forgotten.register(scope, [hierarchyId, entry]);
    return scope;
  }

  interrupt(hierarchyId: string, reason: Failure): void {
    for (const entry of [...(this.#scopes.get(hierarchyId) ?? [])]) entry.deref()?.end(reason);
  }

  /** Fails as soon as `scope` ends, whether `work` has begun or not. */
  take<T>(hierarchyId: string, scope: Scope, work: () => Promise<T>): Promise<T> {
    const result = new Promise<T>((resolve, reject) => {
      void this.#mutex.run(hierarchyId, async () => {
        if (scope.signal.aborted) return;
        const working = (async () => work())().then(resolve, reject);
        await untilAborted(scope.signal, working).catch(() => waitAtMost(TIDYING_MS, working));
      });
    });
    return untilAborted(scope.signal, result);
  }
}
