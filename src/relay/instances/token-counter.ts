import { randomUUID } from 'node:crypto';
import { statSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { filesOfConversation, type Reply, replyReader } from '../../claude/replies.ts';
import { readTranscript } from '../../claude/transcript.ts';
import type { RecordFile } from '../../platform/files/record-file.ts';
import { log } from '../../platform/log.ts';
import { type Counts, combine, countsBy, type Tally } from '../../protocol/tally.ts';
import type { UsageEvent } from '../../protocol/usage.ts';

/** No sums are kept: a new relay counts these files again, so a crash can neither lose nor repeat a reply. */
export interface Sources {
  series: string;
  /** A conversation that a person opens with /resume brings replies that were not this instance's. */
  since: number;
  transcripts: string[];
}

const BYTES_PER_TURN = 1024 * 1024;

/** Counts the tokens of one instance, in all the conversations that it has had. */
export class TokenCounter {
  readonly #sources: Sources;
  readonly #readers = new Map<string, { offset: number; replyIn: ReturnType<typeof replyReader> }>();
  readonly #counted = new Map<string, Counts>();
  #tallies: Tally[] = [];
  #reported = '[]';
  #latest = Promise.resolve();
  #isQueued = false;

  constructor(
    private readonly file: RecordFile<Sources>,
    since: number,
    private readonly report: (event: UsageEvent) => void,
  ) {
    this.#sources = file.read() ?? { series: randomUUID(), since, transcripts: [] };
  }

  /** Resolves when all that is written by now has been reported. `transcript` is the present conversation. */
  count(transcript: string | undefined): Promise<void> {
    const { transcripts } = this.#sources;
    if (transcript && !transcripts.includes(transcript)) {
      transcripts.push(transcript);
      try {
        this.file.write(this.#sources);
      } catch (error) {
        log(`Cannot save ${this.file.path}`, error);
      }
    }
    if (!this.#isQueued) this.#latest = this.#latest.then(() => this.#catchUp());
    this.#isQueued = true;
    return this.#latest;
  }

  async #catchUp(): Promise<void> {
    this.#isQueued = false;
    for (const path of this.#sources.transcripts.flatMap(filesOfConversation))
      await this.#read(path).catch((error) => log(`Counting ${path}`, error));
    const now = JSON.stringify(this.#tallies);
    if (now !== this.#reported) this.report({ type: 'usage', series: this.#sources.series, tallies: this.#tallies });
    this.#reported = now;
  }

  async #read(path: string): Promise<void> {
    const reader = this.#readers.get(path) ?? { offset: 0, replyIn: replyReader() };
    this.#readers.set(path, reader);
    const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
    if (size === reader.offset) return;
    // Claude Code takes back a line by rewriting the file.
    if (size < reader.offset) reader.offset = 0;
    let restedAt = reader.offset;
    for (const { line, end } of readTranscript(path, reader.offset)) {
      const reply = line && reader.replyIn(line);
      if (reply && !(reply.at < this.#sources.since)) this.#add(reply);
      reader.offset = end;
      if (end - restedAt < BYTES_PER_TURN) continue;
      restedAt = end;
      await setImmediate();
    }
  }

  /** A later line of a reply can have higher counts. Only the rise is added. */
  #add({ id, tally }: Reply): void {
    const before = this.#counted.get(id);
    const highest = countsBy((name) => Math.max(before?.[name] ?? 0, tally.counts[name]));
    this.#counted.set(id, highest);
    const counts = countsBy((name) => highest[name] - (before?.[name] ?? 0));
    this.#tallies = combine([...this.#tallies, { ...tally, counts }]);
  }
}
