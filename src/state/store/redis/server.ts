import { createClient } from '@redis/client';
import { withDeadline } from '../../../platform/async/deadline.ts';
import { diskFull, Failure, isDiskFull, messageOf } from '../../../platform/failure.ts';
import type { StoreLocation } from '../location.ts';

const ANSWER_MS = 10_000;

/** Redis was not reached, or did not answer. A command may have been run all the same. */
export class RedisUnreachable extends Failure {}

/** Redis has let the time for an answer pass, as one does that is frozen or cut off. */
export class RedisSilent extends RedisUnreachable {}

const LATE = new Error('no answer in time');

/** One connection, made again by the next command when it is lost. No error of it holds the password. */
export class RedisServer {
  #client: ReturnType<typeof newClient> | undefined;

  constructor(private readonly location: StoreLocation) {}

  get name(): string {
    return this.location.name;
  }

  async send(command: string[]): Promise<unknown> {
    try {
      return await withDeadline({ timeoutMs: ANSWER_MS, late: LATE }, () => this.#send(command));
    } catch (error) {
      const failure = this.#explain(error);
      if (failure instanceof RedisUnreachable || !this.#client?.isReady) this.close();
      throw failure;
    }
  }

  close(): void {
    if (this.#client?.isOpen) this.#client.destroy();
    this.#client = undefined;
  }

  async #send(command: string[]): Promise<unknown> {
    if (this.#client?.isOpen) return this.#client.sendCommand(command);
    const client = newClient(this.location.setting);
    this.#client = client;
    await client.connect();
    return client.sendCommand(command);
  }

  #explain(error: unknown): Failure {
    const { name, setting } = this.location;
    const { password } = new URL(setting);
    // A server quotes the arguments of a command that it does not know.
    const said = messageOf(error instanceof AggregateError ? error.errors[0] : error).replace(/, with args .*/s, '');
    const cause = password ? said.replaceAll(password, '***') : said;
    const unusable = (next: string) => new Failure('store_unusable', `${name} cannot be used: ${cause}`, next);
    if (/\bOOM\b/.test(said))
      return new Failure('disk_full', `${name} is out of memory.`, 'Raise its maxmemory, and try again.');
    if (isDiskFull(said)) return diskFull(`of ${name}`);
    if (/^(NOAUTH|WRONGPASS|NOPERM|ERR AUTH|URI malformed)/.test(said))
      return unusable('Check the user and the password in TMUX_CLAUDE_STORE.');
    if (/^WRONGTYPE/.test(said)) return unusable('Other data has the names of our keys. Choose another database.');
    if (/^(ERR|MISCONF|READONLY|LOADING|BUSY|CROSSSLOT|MOVED)\b/.test(said)) return unusable("See the server's log.");
    const next = 'Check that Redis runs, and that TMUX_CLAUDE_STORE names it.';
    return new (error === LATE ? RedisSilent : RedisUnreachable)(
      'store_unusable',
      `${name} does not answer: ${cause}.`,
      next,
    );
  }
}

function newClient(url: string) {
  const socket = { reconnectStrategy: false, connectTimeout: ANSWER_MS } as const;
  // The command that is under way fails with the same error.
  return createClient({ url, socket, RESP: 2, disableClientInfo: true }).on('error', () => {});
}
