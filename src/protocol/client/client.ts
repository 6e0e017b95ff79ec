import { randomUUID } from 'node:crypto';
import type { Socket } from 'node:net';
import { cancelled, Failure } from '../../platform/failure.ts';
import type { JsonObject } from '../../platform/json.ts';
import { build } from '../build.ts';
import type { OperationCall, Origin, Tool, ToolsCall } from '../calls.ts';
import { type CallOptions, Link } from '../link/link.ts';
import type { ToolGroup } from '../vocabulary.ts';

export interface Dialer {
  dial(): Promise<Socket>;
  token?: string;
  origin?: Origin;
  /** The further variables that one call needs. */
  variablesFor?(name: string, input: unknown): Promise<Record<string, string>>;
  hubProgram?: string;
  /** Wraps the call of an operation, from before it dials. */
  around?(name: string, call: () => Promise<unknown>): Promise<unknown>;
}

export interface OperationOptions {
  signal?: AbortSignal;
  onProgress?: (message: string) => void;
}

const MAX_ATTEMPTS = 5;

/** Calls operations: on the hub as the operator, or through the relay as an instance. */
export class Client {
  #link: Promise<Link> | undefined;
  #closings = 0;

  constructor(private readonly dialer: Dialer) {}

  async call(name: string, input: unknown, { signal, onProgress }: OperationOptions = {}): Promise<JsonObject> {
    const { token, origin: usual } = this.dialer;
    const origin = usual && {
      ...usual,
      variables: { ...usual.variables, ...(await this.dialer.variablesFor?.(name, input)) },
    };
    const call: OperationCall = { name, input, requestId: randomUUID(), token, origin };
    const onNote = (note: unknown) => onProgress?.(String(note));
    const request = () => this.#request('operation', call, { signal, onNote });
    return (await (this.dialer.around?.(name, request) ?? request())) as JsonObject;
  }

  async tools(groups?: ToolGroup[]): Promise<Tool[]> {
    const call: ToolsCall = { token: this.dialer.token, groups };
    return (await this.#request('tools', call)) as Tool[];
  }

  /** For the calls that carry a stream: `exec` and `terminal`. These are never repeated. */
  async open(method: string, params: JsonObject, options?: CallOptions) {
    await this.#request('hello', { token: this.dialer.token, origin: this.dialer.origin });
    return (await this.#connect()).open(method, { ...params, token: this.dialer.token }, options);
  }

  /** Calls that are in progress are cancelled. A later one connects again. */
  async close(): Promise<void> {
    this.#closings++;
    (await this.#link?.catch(() => undefined))?.close();
  }

  /** A hub that restarts or dies under a call is called again. The request id keeps the effect single. */
  async #request(method: string, params: object, options?: CallOptions): Promise<unknown> {
    const introduced = { ...params, build, hubProgram: this.dialer.hubProgram };
    const closings = this.#closings;
    for (let attempt = 1; ; attempt++) {
      if (this.#closings > closings) throw cancelled();
      const link = await this.#connect();
      try {
        return await link.call(method, introduced, options);
      } catch (error) {
        if (!(error instanceof Failure) || error.code !== 'hub_restarting' || attempt === MAX_ATTEMPTS) throw error;
        await link.closed;
      }
    }
  }

  #connect(): Promise<Link> {
    const lost = (cause: string) =>
      new Failure('hub_restarting', `The connection to the hub ended: ${cause}.`, 'See `tmux-claude hub logs`.');
    const dial = async () => {
      const socket = await this.dialer.dial();
      return new Link({ input: socket, output: socket, side: 'dialer', lost });
    };
    this.#link = this.#link?.then((link) => (link.isOpen ? link : dial()), dial) ?? dial();
    return this.#link;
  }
}
