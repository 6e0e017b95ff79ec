import { foldersOnFullDisks } from '../platform/files/full-disks.ts';
import type { Link } from '../protocol/link/link.ts';
import { MAX_FULL_DISKS } from '../protocol/vocabulary.ts';

const LOOK_MS = 2000;

/** Tells the hub which disks are full. That goes past the journal, which needs room itself, here and on the host. */
export class DiskWatch {
  #link: Link | undefined;
  #told: string | undefined;

  constructor(private readonly folders: () => string[]) {
    setInterval(() => void this.look(), LOOK_MS).unref();
  }

  /** A new hub knows nothing yet. */
  greet(link: Link): Promise<void> {
    [this.#link, this.#told] = [link, undefined];
    return this.look();
  }

  /** What has changed is on its way to the hub when this resolves, ahead of any later answer. */
  async look(): Promise<void> {
    if (!this.#link?.isOpen) return;
    const full = (await foldersOnFullDisks([...new Set(this.folders())])).slice(0, MAX_FULL_DISKS);
    if (JSON.stringify(full) === this.#told) return;
    this.#told = JSON.stringify(full);
    this.#link.call('fullDisks', full).catch(() => {});
  }
}
