import { Duplex } from 'node:stream';
import { Kind } from './frames.ts';

const WINDOW_BYTES = 1024 * 1024;
const PIECE_BYTES = 64 * 1024;

/** The bytes of one exchange. Each side sends only what the other has room for, so a slow reader stalls nobody else. */
export class CreditStream extends Duplex {
  #credit = WINDOW_BYTES;
  #owed = 0;
  #ended = false;
  #peerIsDone = false;
  #resume: (() => void) | undefined;

  constructor(
    private readonly send: (kind: number, payload?: Buffer) => void,
    private readonly whenRoom: (resume: () => void) => void,
  ) {
    super();
    // A failure also reaches the owner through the exchange, so nobody has to listen here.
    this.on('error', () => {});
  }

  receive(payload: Buffer): void {
    this.#owed += payload.length;
    if (this.#ended || this.#owed > WINDOW_BYTES) throw new Error('data was sent without credit');
    if (this.destroyed || this.push(payload)) this._read();
  }

  receiveEnd(): void {
    if (!this.#ended) this.push(null);
    this.#ended = true;
  }

  receiveCredit(bytes: number): void {
    this.#credit = Math.min(this.#credit + bytes, WINDOW_BYTES);
    const resume = this.#resume;
    this.#resume = undefined;
    resume?.();
  }

  /** The peer has answered: what it sent can still be read, and what is written from now on is dropped. */
  conclude(): void {
    this.#peerIsDone = true;
    this.receiveEnd();
    this.receiveCredit(0);
  }

  override _read(): void {
    if (this.#owed === 0) return;
    const payload = Buffer.allocUnsafe(4);
    payload.writeUInt32BE(this.#owed);
    this.#owed = 0;
    this.send(Kind.credit, payload);
  }

  override _write(chunk: Buffer, encoding: BufferEncoding, done: () => void): void {
    let rest = chunk;
    while (rest.length > 0 && this.#credit > 0 && !this.#peerIsDone) {
      const piece = rest.subarray(0, Math.min(this.#credit, PIECE_BYTES));
      this.#credit -= piece.length;
      rest = rest.subarray(piece.length);
      this.send(Kind.data, piece);
    }
    if (rest.length === 0 || this.#peerIsDone) this.whenRoom(done);
    else this.#resume = () => this._write(rest, encoding, done);
  }

  override _final(done: () => void): void {
    this.send(Kind.end);
    done();
  }
}
