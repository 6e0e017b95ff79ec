import { appendFileSync, writeFileSync } from 'node:fs';
import { Changes } from '../platform/async/changes.ts';
import { retry } from '../platform/async/retry.ts';
import { type FailureCode, toFailure } from '../platform/failure.ts';
import { readIfPresent } from '../platform/files/private-file.ts';
import { parseObject } from '../platform/json.ts';
import { log } from '../platform/log.ts';
import { shorten } from '../platform/shorten.ts';
import type { AgentEvent, JournalEntry } from '../protocol/relay.ts';
import type { Uplink } from './uplink.ts';

const BATCH_SIZE = 100;
const BATCH_CHARACTERS = 1024 * 1024;
const MAX_SEQUENCE = 2 ** 40;
const STORED_MS = { usually: 10_000, afterStop: 3000 };
/** These may be about the events themselves. Any other failure is the hub's own, and passes. */
const REFUSALS: FailureCode[] = ['invalid_argument', 'limit_reached', 'internal'];

/** Events that the hub has not yet stored, in order. They outlast the link, the hub and the relay. */
export class Journal {
  readonly #changes = new Changes();
  #entries: JournalEntry[];
  #sequence: number;
  #isFailing = false;

  constructor(
    private readonly file: string,
    private readonly uplink: Uplink,
  ) {
    this.#entries = readEntries(file);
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
    await this.#changes.until(() => this.#isPast(last), { signal, timeoutMs: STORED_MS.usually });
  }

  /** The same for a stop, which a hub that is slow or unable to store must not hold up. */
  async storedSoon(): Promise<void> {
    const last = this.#sequence;
    await this.#changes.until(() => this.#isFailing || this.#isPast(last), { timeoutMs: STORED_MS.afterStop });
  }

  #isPast(sequence: number): boolean {
    return (this.#entries[0]?.sequence ?? Infinity) > sequence;
  }

  async #forward(): Promise<never> {
    const onFailure = (error: unknown) => {
      log('The hub did not store events', error);
      this.#isFailing = true;
      this.#changes.announce();
    };
    for (;;) {
      await this.#changes.until(() => this.#entries.length > 0);
      const batch = nextBatch(this.#entries);
      await retry(() => this.#send(batch), { onFailure });
      this.#isFailing = false;
      this.#entries = this.#entries.slice(batch.length);
      if (this.#entries.length === 0) this.#write(() => writeFileSync(this.file, ''));
      this.#changes.announce();
    }
  }

  /** A batch that is refused is halved until the event to blame stands alone, and that one is dropped. */
  async #send(batch: JournalEntry[]): Promise<void> {
    try {
      await this.uplink.call('events', batch);
    } catch (error) {
      if (!REFUSALS.includes(toFailure(error).code)) throw error;
      // No event is to blame if the hub takes none either.
      await this.uplink.call('events', []);
      if (batch.length === 1) return log(`The hub refuses event ${batch[0]?.sequence}, so it is dropped`, error);
      await this.#send(batch.slice(0, batch.length >> 1));
      await this.#send(batch.slice(batch.length >> 1));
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

function nextBatch(entries: JournalEntry[]): JournalEntry[] {
  let characters = 0;
  return entries.slice(0, BATCH_SIZE).filter((entry, index) => {
    characters += JSON.stringify(entry).length;
    return index === 0 || characters <= BATCH_CHARACTERS;
  });
}

/** Anything in the environment can have written to the file. The hub checks the events; their order is checked here. */
function readEntries(file: string): JournalEntry[] {
  const entries: JournalEntry[] = [];
  for (const line of (readIfPresent(file) ?? '').split('\n').filter(Boolean)) {
    const { sequence, instanceId, event } = parseObject(line) ?? {};
    const isNumbered = Number.isInteger(sequence) && Number(sequence) > 0 && Number(sequence) <= MAX_SEQUENCE;
    // The hub skips an event whose number is not above the last, so those after a leap go on from there.
    const next = (entries.at(-1)?.sequence ?? 0) + 1;
    if (isNumbered && typeof instanceId === 'string' && isWritable(event))
      entries.push({ sequence: Math.max(Number(sequence), next), instanceId, event } as JournalEntry);
    else log(`A line of the journal is no event, and is dropped: ${shorten(line, 200)}`);
  }
  return entries;
}

/** JSON can be read to a greater depth than it can be written. */
function isWritable(value: unknown): boolean {
  try {
    return JSON.stringify(value) !== undefined;
  } catch {
    return false;
  }
}
