import { randomUUID } from 'node:crypto';
import { cancelled, Failure } from '../../platform/failure.ts';
import { isObject, type JsonObject } from '../../platform/json.ts';
import { build } from '../build.ts';
import type { OperationCall, Tool, ToolsCall } from '../calls.ts';
import type { CallOptions, Link } from '../link/link.ts';
import type { ToolGroup } from '../vocabulary.ts';
import { Connection } from './connection.ts';
import type { Dialer } from './dialer.ts';
import { requireModestValue } from './input-limits.ts';
import { SHORT_PATIENCE, USUAL_PATIENCE } from './silence.ts';

export interface OperationOptions {
  signal?: AbortSignal;
  onProgress?: (message: string) => void;
}

const MAX_ATTEMPTS = 5;
const AGAIN = Symbol('again');

/** What a person asks when the hub itself is in doubt. */
const ABOUT_THE_HUB = ['hub_status', 'hub_stop', 'doctor'];

const STOPS = ['emergency_stop', 'pause', 'env_stop', 'vm_stop'];
const REMOVALS = ['down', 'terminate', 'env_remove'];

/** Whether a call ends work in progress, and so must not wait for a hub that is silent or on its way out. */
export function isStop(name: string, input: unknown): boolean {
  const isForced = isObject(input) && input.force === true;
  return STOPS.includes(name) || (isForced && REMOVALS.includes(name));
}

/** Calls operations: on the hub as the operator, or through the relay as an instance. */
export class Client {
  /** Set by a command that stops work. What it asks beforehand, such as what runs, is as urgent as the stop. */
  isStopping = false;
  readonly #connection: Connection;
  #closings = 0;

  constructor(private readonly dialer: Dialer) {
    this.#connection = new Connection(dialer);
  }

  async call(name: string, input: unknown, { signal, onProgress }: OperationOptions = {}): Promise<JsonObject> {
    requireModestValue(input);
    const askedAt = Date.now();
    const { token, origin: usual } = this.dialer;
    const origin = usual && {
      ...usual,
      variables: { ...usual.variables, ...(await this.dialer.variablesFor?.(name, input)) },
    };
    const call: OperationCall = { name, input, requestId: randomUUID(), askedAt, token, origin };
    const onNote = (note: unknown) => onProgress?.(String(note));
    const request = () => this.#request('operation', call, { signal, onNote });
    return (await (this.dialer.around?.(name, request) ?? request())) as JsonObject;
  }

  async tools(groups?: ToolGroup[]): Promise<Tool[]> {
    const call: ToolsCall = { token: this.dialer.token, groups };
    return (await this.#request('tools', call)) as Tool[];
  }

  /** For the calls that carry a stream: `exec` and `terminal`. These are never repeated. */
  async open(method: string, params: JsonObject, options: CallOptions = {}): Promise<ReturnType<Link['open']>> {
    const { token, origin, patience = USUAL_PATIENCE } = this.dialer;
    await this.#request('hello', { token, origin });
    const underWay = { first: patience.later, later: patience.later };
    return new Promise((resolve, reject) => {
      const carry = async (signal: AbortSignal) => {
        const link = await this.#connection.link(Date.now());
        const opened = link.open(method, { ...params, token }, { ...options, signal });
        resolve(opened);
        await opened.result;
      };
      this.#connection.watching({ patience: underWay, signal: options.signal }, carry).catch(reject);
    });
  }

  /** Calls that are in progress are cancelled. A later one connects again. */
  async close(): Promise<void> {
    this.#closings++;
    this.#connection.close();
  }

  /** A hub that restarts or dies under a call is called again. The request id keeps the effect single. */
  async #request(method: string, params: Partial<OperationCall>, options: CallOptions = {}): Promise<unknown> {
    const { dialer } = this;
    const { name = '', input } = params;
    // For the sake of `hub_stop`, no other hub is started: neither a newer one, nor one after this has died.
    const attempts = name === 'hub_stop' ? 1 : MAX_ATTEMPTS;
    const introduced = { ...params, build, hubProgram: name === 'hub_stop' ? undefined : dialer.hubProgram };
    const replacesHub = dialer.aimAtHub !== undefined && (this.isStopping || isStop(name, input));
    const patience = replacesHub || ABOUT_THE_HUB.includes(name) ? SHORT_PATIENCE : (dialer.patience ?? USUAL_PATIENCE);
    const repeatsOn = replacesHub ? ['hub_restarting', 'hub_unavailable'] : ['hub_restarting'];
    const wantedSince = replacesHub ? Infinity : Date.now();
    const closings = this.#closings;

    for (let attempt = 1; ; attempt++) {
      if (this.#closings > closings) throw cancelled();
      let isLeaving = false;
      const isInTheWay = () => replacesHub && isLeaving;
      const wait = { patience, signal: options.signal, replacesHub, isInTheWay };
      const result = await this.#connection.watching(wait, async (signal) => {
        const link = await this.#connection.link(wantedSince);
        try {
          return await link.call(method, introduced, { ...options, signal });
        } catch (error) {
          if (!(error instanceof Failure) || !repeatsOn.includes(error.code) || attempt === attempts) throw error;
          isLeaving = true;
          await link.closed;
          return AGAIN;
        }
      });
      if (result !== AGAIN) return result;
    }
  }
}
