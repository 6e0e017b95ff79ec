import type { Failure } from '../../platform/failure.ts';
import { CreditStream } from './credit-stream.ts';
import { type Frame, Kind } from './frames.ts';

const PROGRESS_MS = 5000;

/** One call in progress, seen from either end: notes and bytes can flow both ways until it is answered. */
export class Exchange {
  onNote: (note: unknown) => void = () => {};
  readonly #controller = new AbortController();
  #stream: CreditStream | undefined;
  #concluded = false;

  constructor(
    private readonly send: (kind: number, payload?: Buffer) => void,
    private readonly whenRoom = (resume: () => void) => resume(),
  ) {}

  /** Aborted when the call is cancelled or fails, or the link is lost. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get stream(): CreditStream {
    if (!this.#stream) {
      this.#stream = new CreditStream(this.send, this.whenRoom);
      if (this.signal.aborted) this.#stream.destroy(this.signal.reason);
      else if (this.#concluded) this.#stream.conclude();
    }
    return this.#stream;
  }

  note(value: unknown): void {
    this.send(Kind.note, Buffer.from(JSON.stringify(value)));
  }

  /** For long work that has nothing to send yet: while `isMoving`, the caller does not take it for silence. */
  showingProgress<T>(work: Promise<T>, isMoving: () => boolean): Promise<T> {
    // Credit for no bytes, which a peer of any release accepts.
    const timer = setInterval(() => isMoving() && this.send(Kind.credit, Buffer.alloc(4)), PROGRESS_MS);
    return work.finally(() => clearInterval(timer));
  }

  receive({ kind, payload }: Frame): void {
    if (kind === Kind.data) this.stream.receive(payload);
    else if (kind === Kind.end) this.stream.receiveEnd();
    else if (kind === Kind.credit) this.stream.receiveCredit(payload.readUInt32BE());
    else if (kind === Kind.note) this.onNote(JSON.parse(payload.toString()));
    else throw new Error(`a frame of kind ${kind} is out of place`);
  }

  conclude(): void {
    this.#concluded = true;
    this.#stream?.conclude();
  }

  abort(reason: Failure): void {
    this.#controller.abort(reason);
    this.#stream?.destroy(reason);
  }
}
