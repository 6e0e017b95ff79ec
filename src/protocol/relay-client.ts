import type { Command, Input, Running } from '../platform/commands.ts';
import { Failure } from '../platform/failure.ts';
import type { CallOptions, Link } from './link/link.ts';
import { type RelayMethod, type RelayReply, type RelayRequests, relayReplies } from './relay.ts';

const KEPT_STDERR_CHARACTERS = 30_000;

/** The hub's handle on one environment's relay. Every reply is checked against its schema. */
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
    const { exchange, result } = this.link.open(method, params, options);
    const check = (reply: unknown) => {
      const parsed = relayReplies[method].safeParse(reply);
      if (parsed.success) return parsed.data as RelayReply<M>;
      const cause = `The relay of ${this.environment} gave a malformed reply to "${method}".`;
      throw new Failure('unreachable', cause, 'Stop and start the environment.');
    };
    return { exchange, result: result.then(check) };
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
