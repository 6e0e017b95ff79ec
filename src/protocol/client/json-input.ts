import type { Readable } from 'node:stream';
import type { Failure } from '../../platform/failure.ts';
import { type JsonObject, parseObject } from '../../platform/json.ts';
import { CALL_LIMITS, overLimit } from './input-limits.ts';

const [QUOTE, BACKSLASH, COMMA, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');
const MAX_HEADING_BYTES = 1024;
const HEADING = /^\s*"(id|method)"/;
/** How long the sender of what is refused may go on, so that it gets to read the refusal. */
const DISCARD_MS = 10_000;

/** One JSON text as it arrives. It is measured before it is parsed, and none of it is kept once it is over a limit. */
export class JsonInput {
  refusal: Failure | undefined;
  /** The `id` and `method` of a JSON-RPC message, as far as it has come, also if it is refused or malformed. */
  readonly heading: JsonObject = {};
  #chunks: Buffer[] = [];
  #bytes = 0;
  #depth = 0;
  #values = 0;
  #isInString = false;
  #isEscaped = false;
  /** The start of the outermost object's present member. */
  #member = '';

  constructor(private readonly limits = CALL_LIMITS) {}

  get text(): string {
    return Buffer.concat(this.#chunks).toString();
  }

  push(chunk: Buffer): void {
    this.#bytes += chunk.length;
    if (this.#bytes > this.limits.bytes) this.#refuse('bytes');
    let memberStart = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at];
      if (this.#isInString) at = this.#skipString(chunk, at);
      else if (byte === QUOTE) this.#isInString = true;
      else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
        if (++this.#depth > this.limits.depth) this.#refuse('depth');
        if (this.#depth === 1) [this.#member, memberStart] = ['', at + 1];
      } else if (byte === COMMA || byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) {
        if (++this.#values > this.limits.values) this.#refuse('values');
        if (this.#depth === 1) {
          this.#endMember(chunk, memberStart, at);
          memberStart = at + 1;
        }
        if (byte !== COMMA) this.#depth--;
      }
    }
    this.#extendMember(chunk, memberStart, chunk.length);
    if (!this.refusal) this.#chunks.push(chunk);
  }

  /** Reads to the stream's end, or until `isEnough`. The stream is left open. */
  async read(stream: Readable, isEnough = () => this.refusal !== undefined): Promise<this> {
    for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
      this.push(chunk);
      if (isEnough()) break;
    }
    return this;
  }

  /** Returns where the string or the chunk ends. */
  #skipString(chunk: Buffer, start: number): number {
    const from = this.#isEscaped ? start + 1 : start;
    const quote = chunk.indexOf(QUOTE as number, from);
    const end = quote === -1 ? chunk.length : quote;
    let backslashes = 0;
    while (end - backslashes > from && chunk[end - backslashes - 1] === BACKSLASH) backslashes++;
    const isEscaped = backslashes % 2 === 1;
    this.#isEscaped = quote === -1 && isEscaped;
    this.#isInString = quote === -1 || isEscaped;
    return end;
  }

  #extendMember(chunk: Buffer, start: number, end: number): void {
    const room = MAX_HEADING_BYTES - this.#member.length;
    if (room > 0) this.#member += chunk.toString('latin1', start, Math.min(end, start + room));
  }

  #endMember(chunk: Buffer, start: number, end: number): void {
    this.#extendMember(chunk, start, end);
    if (HEADING.test(this.#member))
      Object.assign(this.heading, parseObject(`{${Buffer.from(this.#member, 'latin1')}}`));
    this.#member = '';
  }

  #refuse(which: Parameters<typeof overLimit>[0]): void {
    this.refusal ??= overLimit(which, this.limits);
    this.#chunks = [];
  }
}

/** Drops the rest of an HTTP request that is refused, and hangs up on one that has no end. */
export function discardRest(request: Readable): void {
  if (request.readableEnded) return;
  const timer = setTimeout(() => request.destroy(), DISCARD_MS).unref();
  request.once('end', () => clearTimeout(timer)).resume();
}
