import { Transform, type TransformCallback } from 'node:stream';

const HEADER_BYTES = 8;
const STDERR = 2;
const KEPT_STDERR_BYTES = 8192;

/**
 * Takes Docker's frames apart: passes stdout on and keeps the end of stderr. dockerode's own demuxStream
 * ignores backpressure.
 */
export class Demultiplexer extends Transform {
  #header: Buffer = Buffer.alloc(0);
  #remaining = 0;
  #isStderr = false;
  #stderr: Buffer = Buffer.alloc(0);

  get stderr(): string {
    return this.#stderr.toString();
  }

  override _transform(chunk: Buffer, _encoding: BufferEncoding, done: TransformCallback): void {
    let rest = chunk;
    while (rest.length > 0) {
      rest = rest.subarray(this.#remaining > 0 ? this.#takePayload(rest) : this.#takeHeader(rest));
    }
    done();
  }

  #takeHeader(bytes: Buffer): number {
    const part = bytes.subarray(0, HEADER_BYTES - this.#header.length);
    this.#header = Buffer.concat([this.#header, part]);
    if (this.#header.length === HEADER_BYTES) {
      this.#isStderr = this.#header[0] === STDERR;
      this.#remaining = this.#header.readUInt32BE(4);
      this.#header = Buffer.alloc(0);
    }
    return part.length;
  }

  #takePayload(bytes: Buffer): number {
    const part = bytes.subarray(0, this.#remaining);
    this.#remaining -= part.length;
    if (this.#isStderr) this.#stderr = Buffer.concat([this.#stderr, part]).subarray(-KEPT_STDERR_BYTES);
    else this.push(part);
    return part.length;
  }
}
