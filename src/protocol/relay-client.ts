import type { Command, Input, Running } from '../platform/commands.ts';
import { Failure } from '../platform/failure.ts';
import type { CallOptions, Link } from './link/link.ts';
import { type RelayMethod, type RelayReply, type RelayRequests, relayReplies } from './relay.ts';
import { allowedSilenceMs } from './relay-deadlines.ts';

const KEPT_STDERR_CHARACTERS = 30_000;

/** The hub's handle on one environment's relay. Every call has its deadline, and every reply is checked against its schema. */
export class Relay {
  /** The home folder of the environment's user. */
  home = '/';
  isRoot = false;

  constructor(
    readonly link: Link,
    private readonly environment: string,
  ) {}

  call<M extends RelayMethod>(method: M, params: RelayRequests[M], options?: CallOptions): Promise<RelayReply<M>> {
    return this.open(method, params, options).result;
  }

  open<M extends RelayMethod>(method: M, params: RelayRequests[M], options?: CallOptions) {
    const ms = allowedSilenceMs(method, params);
    const silence = ms === undefined ? undefined : { ms, late: () => this.#late(method, ms) };
    const { exchange, result } = this.link.open(method, params, { silence, ...options });
    const check = (reply: unknown) => {
      const parsed = relayReplies[method].safeParse(reply);
      if (parsed.success) return parsed.data as RelayReply<M>;
      const cause = `The relay of ${this.environment} gave a malformed reply to "${method}".`;
      throw new Failure('unreachable', cause, 'Stop and start the environment.');
    };
    return { exchange, result: result.then(check) };
  }

  #late(method: RelayMethod, ms: number): Failure {
    const cause = `The relay of ${this.environment} did not answer "${method}" for ${Math.round(ms / 1000)} s.`;
    return new Failure('timeout', cause, 'Try again. If it stays so, stop and start the environment.');
  }

  start(command: Command, input: Input = '', signal?: AbortSignal): Running {
    let stderr = '';
    const onNote = (note: unknown) => {
      stderr = (stderr + String(note)).slice(-KEPT_STDERR_CHARACTERS);
    };
    const { exchange, result } = this.open('run', command, { onNote, signal });
    if (typeof input === 'string') exchange.stream.end(input);
    else input.on('error', () => exchange.stream.end()).pipe(exchange.stream);
    return { stdout: exchange.stream, ended: result.then(({ code }) => ({ code, stderr })) };
  }
}
