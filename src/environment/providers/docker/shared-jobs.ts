import { reasonOf } from '../../../platform/async/changes.ts';
import type { Watcher } from './job-log.ts';

interface Job {
  watchers: Set<Watcher>;
  cancel: AbortController;
  done: Promise<void>;
}

/** Callers with the same key share one run, which is cancelled only when the last of them has given up. */
export class SharedJobs {
  readonly #jobs = new Map<string, Job>();

  async join(key: string, watcher: Watcher, work: (all: Watcher) => Promise<void>): Promise<void> {
    const { signal } = watcher;
    if (signal.aborted) throw reasonOf(signal);
    const job = this.#jobs.get(key) ?? this.#start(key, work);
    const listener: Watcher = { signal, progress: (message) => watcher.progress(message) };
    job.watchers.add(listener);
    let giveUp = () => {};
    try {
      await new Promise<void>((resolve, reject) => {
        giveUp = () => reject(reasonOf(signal));
        signal.addEventListener('abort', giveUp);
        job.done.then(resolve, reject);
      });
    } finally {
      signal.removeEventListener('abort', giveUp);
      job.watchers.delete(listener);
      if (job.watchers.size === 0) {
        this.#jobs.delete(key);
        if (signal.aborted) job.cancel.abort();
      }
    }
  }

  #start(key: string, work: (all: Watcher) => Promise<void>): Job {
    const watchers = new Set<Watcher>();
    const cancel = new AbortController();
    const progress = (message: string) => {
      for (const watcher of watchers) watcher.progress(message);
    };
    // Deferred, so that the first caller hears the first line.
    const done = Promise.resolve().then(() => work({ progress, signal: cancel.signal }));
    const job = { watchers, cancel, done };
    this.#jobs.set(key, job);
    return job;
  }
}
