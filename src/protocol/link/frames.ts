/** Goes up when a change to the frames or the relay's methods is not understood by an older peer. */
export const PROTOCOL_VERSION = 1;

export const Kind = { open: 1, data: 2, end: 3, credit: 4, note: 5, result: 6, failure: 7, cancel: 8 } as const;

export interface Frame {
  kind: number;
  id: number;
  payload: Buffer;
}

const HEADER_BYTES = 9;
/** Room for a context and a task of 1 MiB each, even if JSON escapes every byte. */
export const MAX_PAYLOAD_BYTES = 16 * 1024 * 1024;

/** One byte of kind, four of exchange id, four of length, then the payload. */
export function encodeFrame({ kind, id, payload }: Frame): Buffer {
  const header = Buffer.allocUnsafe(HEADER_BYTES);
  header.writeUInt8(kind, 0);
  header.writeUInt32BE(id, 1);
  header.writeUInt32BE(payload.length, 5);
  return Buffer.concat([header, payload]);
}

export class FrameDecoder {
  #chunks: Buffer[] = [];
  #buffered = 0;
  #needed = HEADER_BYTES;

  /** The frames that `chunk` completes. Throws on one that is over the size limit. */
  push(chunk: Buffer): Frame[] {
    this.#chunks.push(chunk);
    this.#buffered += chunk.length;
    if (this.#buffered < this.#needed) return [];

    const frames: Frame[] = [];
    let rest = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    for (this.#needed = HEADER_BYTES; rest.length >= HEADER_BYTES; this.#needed = HEADER_BYTES) {
      const length = rest.readUInt32BE(5);
      if (length > MAX_PAYLOAD_BYTES) throw new Error(`a frame of ${length} bytes is over the limit`);
      this.#needed = HEADER_BYTES + length;
      if (rest.length < this.#needed) break;
      const payload = rest.subarray(HEADER_BYTES, this.#needed);
      frames.push({ kind: rest.readUInt8(0), id: rest.readUInt32BE(1), payload });
      rest = rest.subarray(this.#needed);
    }
    this.#chunks = rest.length > 0 ? [rest] : [];
    this.#buffered = rest.length;
    return frames;
  }
}
