import type { Readable, Writable } from 'node:stream';
import { reasonOf } from '../../platform/async/changes.ts';
import { type SilenceWatch, watchSilence } from '../../platform/async/silence.ts';
import { cancelled, Failure, failureCodes, messageOf, toFailure } from '../../platform/failure.ts';
import { asText, parseObject } from '../../platform/json.ts';
import { shorten } from '../../platform/shorten.ts';
import { Exchange } from './exchange.ts';
import { encodeFrame, type Frame, FrameDecoder, Kind, MAX_PAYLOAD_BYTES } from './frames.ts';

export type Serve = (method: string, params: unknown, exchange: Exchange) => Promise<unknown>;

export interface LinkOptions {
  input: Readable;
  output: Writable;
  /** The two ends must differ in this, so that their exchange ids do. */
  side: 'dialer' | 'listener';
  serve?: Serve;
  /** What calls fail with once the link is gone. */
  lost(cause: string): Failure;
}

export interface CallOptions {
  signal?: AbortSignal;
  onNote?: (note: unknown) => void;
  /** The call is cancelled, and fails with `late`, once the other end has sent nothing for it for this long. */
  silence?: { ms: number; late(): Failure };
}

interface Pending {
  exchange: Exchange;
  watch: SilenceWatch | undefined;
  resolve(result: unknown): void;
  reject(failure: Failure): void;
}

const MAX_SERVED_AT_ONCE = 2048;
const MAX_UNSENT_BYTES = 256 * 1024 * 1024;
const CROWDED_BYTES = 256 * 1024;
const MAX_FAILURE_CHARACTERS = 16_000;
const EMPTY = Buffer.alloc(0);

/** Many calls, in both directions, over one byte stream. A peer that breaks a rule or a limit loses the link. */
export class Link {
  readonly closed: Promise<Failure>;
  bytesReceived = 0;
  readonly #pending = new Map<number, Pending>();
  readonly #served = new Map<number, Exchange>();
  readonly #waitingForRoom: (() => void)[] = [];
  #nextId: number;
  #loss: Failure | undefined;
  #announceClosed: (failure: Failure) => void = () => {};

  constructor(private readonly options: LinkOptions) {
    this.#nextId = options.side === 'dialer' ? 1 : 2;
    this.closed = new Promise((resolve) => {
      this.#announceClosed = resolve;
    });
    const decoder = new FrameDecoder();
    options.input.on('data', (chunk: Buffer) => {
      this.bytesReceived += chunk.length;
      try {
        for (const frame of decoder.push(chunk)) if (this.isOpen) this.#receive(frame);
      } catch (error) {
        this.close(`the other end broke the protocol: ${messageOf(error)}`);
      }
    });
    for (const event of ['end', 'close']) options.input.on(event, () => this.close('the other end closed it'));
    for (const stream of [options.input, options.output]) stream.on('error', (error) => this.close(error.message));
    options.output.on('drain', () => this.#resumeWaiting());
    options.input.resume();
  }

  get isOpen(): boolean {
    return this.#loss === undefined;
  }

  call(method: string, params: unknown, options?: CallOptions): Promise<unknown> {
    return this.open(method, params, options).result;
  }

  /** A call whose exchange the caller needs too, for its stream or to send notes. */
  open(method: string, params: unknown, { signal, onNote, silence }: CallOptions = {}) {
    const id = this.#nextId;
    this.#nextId = (id + 2) % 2 ** 32;
    const exchange = new Exchange(
      (kind, payload) => this.#pending.has(id) && this.#send(kind, id, payload),
      this.#whenRoom,
    );
    if (onNote) exchange.onNote = onNote;
    const giveUp = (reason: Failure) => {
      this.#send(Kind.cancel, id);
      this.#fail(id, reason);
    };
    const cancel = () => giveUp(signal ? reasonOf(signal) : cancelled());
    const watch = silence && watchSilence(silence.ms, () => giveUp(silence.late()));
    const result = new Promise<unknown>((resolve, reject) => {
      this.#pending.set(id, { exchange, watch, resolve, reject });
      try {
        if (this.#loss) throw this.#loss;
        if (signal?.aborted) throw reasonOf(signal);
        this.#send(Kind.open, id, toPayload({ method, params }));
        signal?.addEventListener('abort', cancel);
      } catch (error) {
        this.#fail(id, toFailure(error));
      }
    }).finally(() => {
      watch?.stop();
      signal?.removeEventListener('abort', cancel);
    });
    return { exchange, result };
  }

  close(cause = 'it was closed'): void {
    if (this.#loss) return;
    const loss = this.options.lost(cause);
    this.#loss = loss;
    for (const id of [...this.#pending.keys()]) this.#fail(id, loss);
    for (const exchange of this.#served.values()) exchange.abort(loss);
    this.#served.clear();
    this.#resumeWaiting();
    this.options.output.end();
    this.#announceClosed(loss);
  }

  #receive(frame: Frame): void {
    const { kind, id, payload } = frame;
    const pending = this.#pending.get(id);
    if (kind === Kind.open) this.#serve(id, payload);
    else if (kind === Kind.cancel) this.#served.get(id)?.abort(cancelled());
    else if (kind === Kind.failure) this.#fail(id, parseFailure(payload));
    else if (kind === Kind.result) {
      pending?.resolve(JSON.parse(payload.toString()));
      this.#pending.delete(id);
      pending?.exchange.conclude();
    } else {
      pending?.watch?.heard();
      const exchange = pending?.exchange ?? this.#served.get(id);
      if (!exchange?.signal.aborted) exchange?.receive(frame);
    }
  }

  #serve(id: number, payload: Buffer): void {
    const request = parseObject(payload.toString());
    const method = asText(request?.method);
    const { serve } = this.options;
    if (!method || !serve || this.#served.has(id) || id % 2 === this.#nextId % 2) throw new Error('a malformed call');
    if (this.#served.size >= MAX_SERVED_AT_ONCE) throw new Error('too many calls at once');

    const exchange = new Exchange((kind, bytes) => this.#served.has(id) && this.#send(kind, id, bytes), this.#whenRoom);
    this.#served.set(id, exchange);
    void (async () => {
      try {
        this.#send(Kind.result, id, toPayload((await serve(method, request?.params, exchange)) ?? null));
      } catch (error) {
        this.#send(Kind.failure, id, toPayload(toFailure(error)));
      }
      this.#served.delete(id);
      exchange.conclude();
    })();
  }

  #fail(id: number, failure: Failure): void {
    const pending = this.#pending.get(id);
    this.#pending.delete(id);
    pending?.reject(failure);
    pending?.exchange.abort(failure);
  }

  /** Streams wait while the link is behind, or a call would queue behind a whole window of each of them. */
  readonly #whenRoom = (resume: () => void): void => {
    const { writableNeedDrain, writableLength } = this.options.output;
    if (this.isOpen && writableNeedDrain && writableLength > CROWDED_BYTES) this.#waitingForRoom.push(resume);
    else resume();
  };

  #resumeWaiting(): void {
    for (const resume of this.#waitingForRoom.splice(0)) resume();
  }

  #send(kind: number, id: number, payload: Buffer = EMPTY): void {
    if (this.#loss) return;
    this.options.output.write(encodeFrame({ kind, id, payload }));
    if (this.options.output.writableLength > MAX_UNSENT_BYTES) this.close('the other end stopped reading');
  }
}

function toPayload(value: unknown): Buffer {
  const payload = Buffer.from(JSON.stringify(value));
  if (payload.length <= MAX_PAYLOAD_BYTES) return payload;
  throw new Failure(
    'invalid_argument',
    `A call or its result takes ${payload.length} bytes, and the limit is 16 MiB (1 MiB for a message).`,
    'Put large content in a file and name the file.',
  );
}

function parseFailure(payload: Buffer): Failure {
  const data = parseObject(payload.toString());
  const text = (value: unknown) => shorten(asText(value) ?? '', MAX_FAILURE_CHARACTERS);
  const code = failureCodes.find((known) => known === data?.code) ?? 'internal';
  return new Failure(code, text(data?.message), text(data?.next));
}
