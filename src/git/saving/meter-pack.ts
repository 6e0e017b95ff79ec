import { createInflate, inflateSync } from 'node:zlib';
import { Failure } from '../../platform/failure.ts';
import type { Quota } from './quota.ts';

// A small pack can unpack to very much, and git has no option that limits it. So each object's size is read from the
// pack as it passes, before git sees it. The format is in gitformat-pack(5).

const HEADER_BYTES = 12;
const [BLOB, OFFSET_DELTA, ID_DELTA] = [3, 6, 7];
/** Enough for an object's type, size and base, and for the two sizes with which a delta starts. */
const START_BYTES = 64;
/** git holds all but a whole file in memory, and itself makes no delta of anything larger. */
const MAX_HELD_BYTES = 512 * 1024 ** 2;
const SMALL_BYTES = 64 * 1024;

export interface PackFacts {
  objects: number;
  /** Unpacked. */
  bytes: number;
}

/** Passes a pack on, and adds each object to the quota as a file of its unpacked size. `facts` is filled in meanwhile. */
export async function* meterPack(chunks: AsyncIterable<Buffer>, idBytes: number, quota: Quota, facts: PackFacts) {
  const reader = new Reader(chunks[Symbol.asyncIterator]());
  let charged = 0;
  // Packed data can also be the larger, and without end.
  const account = (unpacked: number) => {
    facts.bytes += unpacked;
    const due = facts.objects === 0 ? 0 : Math.max(facts.bytes, reader.position);
    quota.add({ bytes: due - charged });
    charged = due;
  };

  const header = await reader.peek(HEADER_BYTES);
  if (header.length < HEADER_BYTES || header.toString('latin1', 0, 4) !== 'PACK') throw malformed();
  facts.objects = header.readUInt32BE(8);
  quota.add({ files: facts.objects });
  reader.skip(HEADER_BYTES);

  for (let index = 0; index < facts.objects; index++) {
    const { type, size, length } = objectHeader(await reader.peek(START_BYTES), idBytes);
    if (type !== BLOB) requireHoldable(size);
    account(size);
    reader.skip(length);
    let start = Buffer.alloc(0);
    const onContent = (content: Buffer) => {
      if (start.length < START_BYTES) start = Buffer.concat([start, content.subarray(0, START_BYTES)]);
    };
    for await (const _ of inflate(reader, size, onContent)) {
      account(0);
      yield* reader.release();
    }
    if (type === OFFSET_DELTA || type === ID_DELTA) {
      const base = varint(start, 0);
      const result = varint(start, base.end).value;
      account(Math.max(0, result - size));
      requireHoldable(Math.max(base.value, result));
    }
    if (reader.held > SMALL_BYTES) yield* reader.release();
  }
  // git unpacks no delta before it has the checksum.
  if ((await reader.peek(idBytes + 1)).length !== idBytes) throw malformed();
  reader.skip(idBytes);
  account(0);
  yield* reader.release();
}

function objectHeader(bytes: Buffer, idBytes: number) {
  const first = bytes[0] ?? 0;
  const type = (first >> 4) & 7;
  const rest = first & 0x80 ? varint(bytes, 1) : { value: 0, end: 1 };
  const length = type === OFFSET_DELTA ? varint(bytes, rest.end).end : rest.end + (type === ID_DELTA ? idBytes : 0);
  if (type === 0 || length > bytes.length) throw malformed();
  return { type, size: (first & 15) + rest.value * 16, length };
}

function varint(bytes: Buffer, from: number): { value: number; end: number } {
  let value = 0;
  for (const [index, byte] of bytes.subarray(from, from + 8).entries()) {
    value += (byte & 0x7f) * 128 ** index;
    if (byte < 0x80) return { value, end: from + index + 1 };
  }
  throw malformed();
}

/** Reads one zlib stream of `size` bytes, since only that shows where it ends. It yields between pieces of input. */
async function* inflate(reader: Reader, size: number, onContent: (content: Buffer) => void) {
  const small = size <= SMALL_BYTES && inflateWhole(await reader.peek(1), size);
  if (small) {
    reader.skip(small.engine.bytesWritten);
    return onContent(small.buffer);
  }
  const stream = createInflate({ chunkSize: SMALL_BYTES });
  let inflated = 0;
  stream.on('data', (content: Buffer) => {
    inflated += content.length;
    if (inflated > size) stream.destroy(malformed());
    else onContent(content);
  });
  let fail = () => {};
  stream.on('error', () => fail());
  try {
    for (;;) {
      const [input, before] = [await reader.peek(1), stream.bytesWritten];
      await new Promise((resolve, reject) => {
        fail = () => reject(malformed());
        if (input.length === 0) fail();
        else stream.write(input, (error) => (error ? fail() : resolve(undefined)));
      });
      reader.skip(stream.bytesWritten - before);
      if (stream.bytesWritten - before < input.length) return;
      yield;
    }
  } finally {
    stream.destroy();
  }
}

/** Ten times as fast, for an object that is all there. */
function inflateWhole(input: Buffer, size: number) {
  try {
    const result: unknown = inflateSync(input, { info: true, maxOutputLength: size + 1, chunkSize: size + 64 });
    return result as { buffer: Buffer; engine: { bytesWritten: number } };
  } catch {
    return undefined;
  }
}

/** Reads ahead, and holds what has been read until it is released. */
class Reader {
  position = 0;
  held = 0;
  #ahead: Buffer = Buffer.alloc(0);
  #read: Buffer[] = [];

  constructor(private readonly chunks: AsyncIterator<Buffer>) {}

  /** At least so many bytes, unless the input ends first. */
  async peek(bytes: number): Promise<Buffer> {
    while (this.#ahead.length < bytes) {
      const { done, value } = await this.chunks.next();
      if (done) break;
      this.#ahead = this.#ahead.length > 0 ? Buffer.concat([this.#ahead, value]) : value;
    }
    return this.#ahead;
  }

  skip(bytes: number): void {
    this.#read.push(this.#ahead.subarray(0, bytes));
    this.#ahead = this.#ahead.subarray(bytes);
    this.position += bytes;
    this.held += bytes;
  }

  release(): Buffer[] {
    this.held = 0;
    return [Buffer.concat(this.#read.splice(0))];
  }
}

function requireHoldable(bytes: number): void {
  if (bytes <= MAX_HELD_BYTES) return;
  const cause = "The environment's clone has a commit, a folder's listing or a delta that unpacks to over 512 MiB.";
  throw new Failure('limit_reached', cause, 'Take it out of the commits there, or run `git repack -adf` there.');
}

function malformed(): Failure {
  return new Failure('git_failed', "The environment's clone sent a malformed pack.", 'Run `git fsck` there.');
}
