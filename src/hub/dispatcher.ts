import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import * as z from 'zod';
import { identify } from '../hierarchy/access.ts';
import { blameFullDisk } from '../hierarchy/disks.ts';
import { stopBefore } from '../hierarchy/lifecycle/wanted.ts';
import { Changes, cancellationOnly } from '../platform/async/changes.ts';
import { type Failure, toFailure } from '../platform/failure.ts';
import type { JsonObject } from '../platform/json.ts';
import { log } from '../platform/log.ts';
import { requireModestValue } from '../protocol/client/input-limits.ts';
import type { Exchange } from '../protocol/link/exchange.ts';
import { toolGroups } from '../protocol/vocabulary.ts';
import type { CallOptions, InputOf, OperationName, ResultOf } from './operations/call.ts';
import type { HubParts } from './operations/operation.ts';
import { admit, toolsFor } from './operations/permissions.ts';

const token = z.string().max(200).optional();
const operationCall = z.object({
  token,
  name: z.string().max(200),
  input: z.unknown(),
  requestId: z.string().max(200),
  askedAt: z.number().optional(),
  origin: z.object({ cwd: z.string(), variables: z.record(z.string(), z.string()) }).optional(),
});
const toolsCall = z.object({ token, groups: z.array(z.enum(toolGroups)).optional() });

const REMEMBERED_REQUESTS = 1000;
const NO_ORIGIN = { cwd: '/', variables: {} };

/** Runs calls from clients and from links: who is calling, whether they may, and each change only once. */
export class Dispatcher {
  readonly #changing = new Map<string, Promise<JsonObject>>();
  readonly #changes = new Changes();
  readonly #closing = new AbortController();

  constructor(
    private readonly services: HubParts,
    private readonly stopHub: () => void,
  ) {}

  /** `environment` is where the call came from, if it came up a link. */
  tools(params: unknown, environment?: string) {
    const { roster } = this.services;
    const call = toolsCall.parse(params);
    return toolsFor(roster, identify(roster, call.token, environment), call.groups);
  }

  async call(params: unknown, exchange: Pick<Exchange, 'signal' | 'note'>, environment?: string): Promise<JsonObject> {
    const { roster, state } = this.services;
    this.#closing.signal.throwIfAborted();
    const call = operationCall.parse(params);
    requireModestValue(call.input);
    const caller = identify(roster, call.token, environment);
    const { name, operation, input } = admit(roster, caller, call.name, call.input);
    const requestKey = `${caller?.id ?? 'operator'} ${name} ${call.requestId}`;

    const run = async (signal: AbortSignal): Promise<JsonObject> => {
      const origin = (!caller && call.origin) || NO_ORIGIN;
      const progress = (message: string) => exchange.note(message);
      const { askedAt = Date.now() } = call;
      const ofCall = { caller, origin, requestKey, signal, progress, askedAt, stopSeen: stopBefore(state, askedAt) };
      const context = { ...this.services, ...ofCall, stopHub: this.stopHub };
      try {
        return await context.callTimes.time(name, () =>
          caller ? operation.run(input, context) : context.route(name, operation, input, context),
        );
      } catch (error) {
        const failure = toFailure(error);
        if (failure.code === 'internal') log(`${name} failed: ${error instanceof Error ? error.stack : error}`);
        throw caller ? failure : await blameFullDisk(context, failure);
      }
    };
    if (operation.effect === 'reads') return this.#untilClosing(run, exchange.signal);

    const answered = state.get('requests', requestKey)?.result ?? this.#changing.get(requestKey);
    if (answered) return answered;
    // A relay, or a deputy's host, repeats a call whose link was lost. So only a cancellation counts.
    const signal = cancellationOnly(exchange.signal);
    const done = operation.lengthy ? this.#untilClosing(run, signal) : run(signal);
    const running = done
      .then(async (result) => {
        // Storing blocks the process, so an answer that need not wait for it is written first.
        if (operation.keyed) await setImmediate();
        await this.#remember(requestKey, { ...result, ...operation.withheld });
        return result;
      })
      .finally(() => {
        this.#changing.delete(requestKey);
        this.#changes.announce();
      });
    this.#changing.set(requestKey, running);
    return operation.keyed ? Promise.race([done, running]) : running;
  }

  /** A call from inside the hub. */
  async callAsOperator<N extends OperationName>(name: N, input: InputOf<N>, options: CallOptions = {}) {
    const { requestId = randomUUID(), origin, signal = new AbortController().signal, progress } = options;
    signal.throwIfAborted();
    const note = (message: unknown) => progress?.(String(message));
    return (await this.call({ name, input, requestId, origin }, { signal, note })) as ResultOf<N>;
  }

  /** Refuses new calls and ends those that only read or are lengthy. Resolves when the changes in progress are done. */
  async close(reason: Failure, timeoutMs: number): Promise<void> {
    this.#closing.abort(reason);
    await this.#changes.until(() => this.#changing.size === 0, { timeoutMs });
  }

  /** Runs until the caller gives up or the hub closes. */
  async #untilClosing(
    run: (signal: AbortSignal) => Promise<JsonObject>,
    callerSignal: AbortSignal,
  ): Promise<JsonObject> {
    const either = new AbortController();
    const sources = [callerSignal, this.#closing.signal];
    const abort = () => either.abort(sources.find(({ aborted }) => aborted)?.reason);
    for (const signal of sources) signal.addEventListener('abort', abort);
    try {
      return await run(either.signal);
    } finally {
      for (const signal of sources) signal.removeEventListener('abort', abort);
    }
  }

  async #remember(requestKey: string, result: JsonObject): Promise<void> {
    const { state } = this.services;
    await state
      .change((draft) => {
        const [oldest] = state.table('requests').keys();
        if (oldest && state.table('requests').size >= REMEMBERED_REQUESTS) draft.remove('requests', oldest);
        draft.put('requests', requestKey, { at: Date.now(), result });
      })
      // The effect has happened, so the caller must hear of it all the same.
      .catch((error) => log('A result could not be stored', error));
  }
}
