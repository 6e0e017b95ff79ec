import { once } from 'node:events';
import type { Readable, Writable } from 'node:stream';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import { type JSONRPCMessage, JSONRPCMessageSchema } from '@modelcontextprotocol/sdk/types.js';
import { Failure, messageOf } from '../../platform/failure.ts';
import { JsonInput } from '../../protocol/client/json-input.ts';
import {
  errorReply,
  ID_SEARCH_MS,
  INVALID_REQUEST,
  PARSE_ERROR,
  refusalReply,
  requestIdOf,
} from '../../protocol/client/refused-request.ts';

/** One message a line. Unlike the SDK's transport, it answers a line that is too long or malformed, and goes on. */
export class StdioTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  /** Resolves when the input has ended. */
  ended: Promise<void> = Promise.resolve();
  #line = new JsonInput();
  /** How far the present line's refusal has been told. */
  #told: 'without id' | 'with id' | undefined;
  #idSearch: NodeJS.Timeout | undefined;

  constructor(
    private readonly input: Readable,
    private readonly output: Writable,
  ) {}

  async start(): Promise<void> {
    this.ended = this.#read().catch(() => {});
  }

  async send(message: object): Promise<void> {
    this.output.write(`${JSON.stringify(message)}\n`);
  }

  async close(): Promise<void> {
    this.input.destroy();
    this.onclose?.();
  }

  async #read(): Promise<void> {
    for await (const chunk of this.input as AsyncIterable<Buffer>) {
      let start = 0;
      for (let end = chunk.indexOf('\n'); end !== -1; end = chunk.indexOf('\n', start)) {
        this.#line.push(chunk.subarray(start, end));
        await this.#endLine();
        start = end + 1;
      }
      this.#line.push(chunk.subarray(start));
      if (this.#line.refusal && requestIdOf(this.#line.heading) !== null) await this.#tellRefusal();
      else if (this.#line.refusal) this.#idSearch ??= setTimeout(() => this.#tellRefusal(), ID_SEARCH_MS).unref();
      // Answers that nobody reads must not pile up.
      if (this.output.writableNeedDrain) await once(this.output, 'drain');
    }
    await this.#endLine();
  }

  async #endLine(): Promise<void> {
    clearTimeout(this.#idSearch);
    await (this.#line.refusal ? this.#tellRefusal() : this.#deliver(this.#line));
    [this.#line, this.#told, this.#idSearch] = [new JsonInput(), undefined, undefined];
  }

  async #tellRefusal(): Promise<void> {
    const { heading, refusal } = this.#line;
    const telling = requestIdOf(heading) === null ? 'without id' : 'with id';
    if (!refusal || this.#told === telling) return;
    this.#told = telling;
    await this.send(await refusalReply(heading, refusal));
  }

  async #deliver({ text, heading }: JsonInput): Promise<void> {
    if (!/\S/.test(text)) return;
    const refuse = (code: number, cause: string) =>
      this.send(errorReply(heading, code, new Failure('invalid_argument', cause, 'Send one JSON-RPC message a line.')));
    let value: unknown;
    try {
      value = JSON.parse(text);
    } catch (error) {
      return refuse(PARSE_ERROR, `The line is not valid JSON: ${messageOf(error)}.`);
    }
    const message = JSONRPCMessageSchema.safeParse(value).data;
    return message ? this.onmessage?.(message) : refuse(INVALID_REQUEST, 'The line is no JSON-RPC 2.0 message.');
  }
}
