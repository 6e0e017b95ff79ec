import { existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { poll } from '../../../platform/async/poll.ts';
import { Failure } from '../../../platform/failure.ts';
import { RecordFile } from '../../../platform/files/record-file.ts';
import { hangSeconds } from '../../../platform/hang-limit.ts';
import { type BytePath, bytes } from './byte-paths.ts';

export interface Update {
  /** Commits or trees. */
  from: string;
  to: string;
  /** The checked-out branch, which moves to `to` with the index. Without one only the files change. */
  branch?: string;
  /** For the reflog. */
  reason: string;
}

/** One path of the checkout, whose file is exchanged by renaming. */
export interface Swap {
  path: BytePath;
  /** Stamps. Undefined stands for no file. */
  before?: string;
  after?: string;
  /** Where the old file waits until all is done. */
  aside: BytePath;
  /** Where git wrote the new file, and where it waits. They differ if it has to be copied to another file system. */
  source?: BytePath;
  staged?: BytePath;
}

export interface Plan extends Update {
  checkout: string;
  index: string;
  /** Removals come first. */
  swaps: Swap[];
  /** Outer ones first. */
  newFolders: BytePath[];
  removed: BytePath[];
  /** Names that get an entry in the index, but no file. */
  sparse: BytePath[];
  /** The submodules that change, as `git update-index --index-info` takes them. */
  pointers: string[];
}

/** How far the plan has got. Its file is named so, since a rename works on a full disk too. */
type Stage = 'planned' | 'begun' | 'done';

/** A folder in the git folder, with all that it takes to make one update of the checkout or to take it back. */
export class Room {
  static readonly PREFIX = 'tmux-claude-merge-';

  constructor(readonly folder: string) {}

  plan(stage: Stage): RecordFile<Plan> {
    return new RecordFile(this.folder, `${stage}.json`);
  }

  advance(from: Stage, to: Stage): void {
    renameSync(this.plan(from).path, this.plan(to).path);
  }

  /** Runs `work` once no other process is working here, unless that one has cleared the room. */
  async alone<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T | undefined> {
    // It needs SQLite, which a deputy does not have.
    const { takeLock } = await import('../../../state/store/lock.ts');
    const enter = () => {
      signal?.throwIfAborted();
      try {
        return takeLock(join(this.folder, 'lock'));
      } catch (error) {
        if (existsSync(this.folder)) throw error;
        return () => {};
      }
    };
    const release = await poll(enter, hangSeconds() * 1000);
    if (!release) throw new Failure('locked', `An earlier merge is still at work in ${this.folder}.`, 'Try again.');
    try {
      return existsSync(this.folder) ? await work() : undefined;
    } finally {
      release();
    }
  }

  clear(): void {
    const plan = this.plan('done').read() ?? this.plan('planned').read();
    for (const { aside, staged } of plan?.swaps ?? [])
      for (const path of staged ? [aside, staged] : [aside]) rmSync(bytes(path), { recursive: true, force: true });
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
