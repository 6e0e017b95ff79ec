import { appendFileSync, writeFileSync } from 'node:fs';
import { Changes } from '../platform/async/changes.ts';
import { retry } from '../platform/async/retry.ts';
import { readIfPresent } from '../platform/files/private-file.ts';
import { parseObject } from '../platform/json.ts';
import { log } from '../platform/log.ts';
import type { AgentEvent, JournalEntry } from '../protocol/relay.ts';
import type { Uplink } from './uplink.ts';

const BATCH_SIZE = 100;

/** Events that the hub has not yet stored, in order. They outlast the link, the hub and the relay. */
export class Journal {
  readonly #changes = new Changes();
  #entries: JournalEntry[];
  #sequence: number;

  constructor(
    private readonly file: string,
    private readonly uplink: Uplink,
  ) {
    const lines = (readIfPresent(file) ?? '').split('\n');
    this.#entries = lines.flatMap((line) => (parseObject(line) as JournalEntry | undefined) ?? []);
    this.#sequence = this.#entries.at(-1)?.sequence ?? 0;
    void this.#forward();
  }

  /** Numbers go on from the last that the hub has stored, which an emptied journal no longer knows. */
  continueAfter(sequence: number): void {
    this.#sequence = Math.max(this.#sequence, sequence);
  }

  add(instanceId: string, event: AgentEvent): void {
    const entry = { sequence: ++this.#sequence, instanceId, event };
    this.#entries.push(entry);
    this.#write(() => appendFileSync(this.file, `\n${JSON.stringify(entry)}`, { mode: 0o600 }));
    this.#changes.announce();
  }

  /** Resolves when the hub has stored all that was added so far. */
  async stored(signal?: AbortSignal): Promise<void> {
    const last = this.#sequence;
    await this.#changes.until(() => (this.#entries[0]?.sequence ?? Infinity) > last, { signal, timeoutMs: 10_000 });
  }

  async #forward(): Promise<never> {
    for (;;) {
      await this.#changes.until(() => this.#entries.length > 0);
      const batch = this.#entries.slice(0, BATCH_SIZE);
      const onFailure = (error: unknown) => log('The hub did not store events', error);
      await retry(() => this.uplink.call('events', batch), { onFailure });
      this.#entries = this.#entries.slice(batch.length);
      if (this.#entries.length === 0) this.#write(() => writeFileSync(this.file, ''));
      this.#changes.announce();
    }
  }

  /** On a full disk the events still go out from memory. */
  #write(write: () => void): void {
    try {
      write();
    } catch (error) {
      log('The journal could not be written', error);
    }
  }
}
