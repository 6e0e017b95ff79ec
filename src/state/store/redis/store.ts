import { randomBytes } from 'node:crypto';
import { KeyedMutex } from '../../../platform/async/keyed-mutex.ts';
import { Failure } from '../../../platform/failure.ts';
import type { StoreLocation } from '../location.ts';
import type { StoreWatcher } from '../open.ts';
import { type Contents, type ReplaceableStore, STORE_FORMAT } from '../replaceable.ts';
import type { Write } from '../store.ts';
import { fieldOf, readContents } from './contents.ts';
import { ACQUIRE, RELEASE, runScript, WRITE } from './scripts.ts';
import { RedisServer, RedisSilent, RedisUnreachable } from './server.ts';

export interface RedisOptions extends StoreWatcher {
  /** Whoever holds a home's lock knows that its earlier hubs are dead, and need not wait for their lease. */
  holder: { home: string; inode: number; pid: number };
  leaseMs?: number;
}

interface Lease {
  id: string;
  epoch: number;
  token: string;
  home: string;
  holder: string;
  leaseMs: number;
}

const LEASE_MS = 10_000;
const RENEWALS_PER_LEASE = 3;

/** Takes the lease, and fails if another hub has it. A store that is newer or damaged is left as it is. */
export async function openRedisStore(location: StoreLocation, options: RedisOptions): Promise<ReplaceableStore> {
  const { leaseMs = LEASE_MS, log } = options;
  const { home: path, inode, pid } = options.holder;
  const [token, home, holder] = [randomBytes(12).toString('hex'), `${path} ${inode}`, `process ${pid} of ${path}`];
  const server = new RedisServer(location);
  try {
    for (;;) {
      const { id = randomBytes(4).toString('hex'), stamp = '', records = [] } = (await readContents(server)) ?? {};
      const reply = await runScript(server, ACQUIRE, [stamp, STORE_FORMAT, id, token, home, holder, leaseMs]);
      const [outcome, detail, leftMs] = reply as [string, string | number, number];
      if (outcome === 'changed') continue;
      if (outcome === 'held') {
        const next = `Run \`tmux-claude hub stop\` there. If that hub is dead, try again in ${Math.ceil(leftMs / 1000)} s.`;
        throw new Failure('locked', `Another hub holds ${server.name}: ${detail}.`, next);
      }
      if (await mayLoseWrites(server))
        log(`${server.name} can lose writes: it lacks "appendonly yes" and "appendfsync always".`);
      return new RedisStore(server, { id, epoch: Number(detail), token, home, holder, leaseMs }, records, options);
    }
  } catch (error) {
    server.close();
    throw error;
  }
}

/**
 * Each write says what it expects the last to have been. If Redis has something else, it has lost data or kept a
 * write that we had to report as failed, and is given all that was acknowledged anew.
 */
class RedisStore implements ReplaceableStore {
  readonly #acknowledged: Map<string, Write>;
  readonly #turns = new KeyedMutex();
  readonly #renewal: NodeJS.Timeout;
  #stamp: string;
  #attempts = 0;
  #ended: Failure | undefined;
  /** While Redis is silent, only the renewals try it. Otherwise each change would wait out the deadlines of all before it. */
  #silence: Failure | undefined;

  constructor(
    private readonly server: RedisServer,
    private readonly lease: Lease,
    records: Write[],
    private readonly watcher: StoreWatcher,
  ) {
    this.#acknowledged = new Map(records.map((record) => [fieldOf(record), record]));
    this.#stamp = lease.token;
    const renew = () => this.#turns.isBusy('') || this.#turns.run('', () => this.#commit([])).catch(() => {});
    this.#renewal = setInterval(renew, lease.leaseMs / RENEWALS_PER_LEASE).unref();
  }

  get id(): string {
    return this.lease.id;
  }

  get name(): string {
    return this.server.name;
  }

  async load(): Promise<Write[]> {
    return [...this.#acknowledged.values()];
  }

  async commit(writes: Write[]): Promise<void> {
    if (this.#silence) throw this.#silence;
    return this.#turns.run('', () => (this.#silence ? Promise.reject(this.#silence) : this.#commit(writes)));
  }

  replace({ id, records }: Contents): Promise<void> {
    return this.#turns.run('', async () => {
      await this.#write('', records, id);
      this.#end(new Failure('store_unusable', `${this.name} has been replaced.`, 'Open it again.'));
    });
  }

  async close(): Promise<void> {
    const stopped = new Failure('hub_unavailable', 'The hub was stopped.', 'Run the command again.');
    // A silent Redis is not waited for. The lease runs out by itself.
    if (this.#silence) this.#end(stopped);
    else
      await this.#turns.run('', async () => {
        this.#end(stopped);
        await runScript(this.server, RELEASE, [this.lease.token]).catch(() => {});
      });
    this.server.close();
  }

  async #commit(writes: Write[]): Promise<void> {
    const attempt = async () => {
      if (await this.#write(this.#stamp, writes)) return;
      this.watcher.log(`${this.name} is not as this hub left it, and is written anew.`);
      await this.#write('', [...this.#acknowledged.values(), ...writes]);
    };
    try {
      // A connection that broke while it was idle fails only when it is used.
      await attempt().catch((error) => (error instanceof RedisUnreachable ? attempt() : Promise.reject(error)));
      this.#silence = undefined;
    } catch (error) {
      if (error instanceof RedisSilent && !this.#silence) this.watcher.log(error.message);
      this.#silence = error instanceof RedisSilent ? error : undefined;
      throw error;
    }
    for (const write of writes) {
      if (write.value === undefined) this.#acknowledged.delete(fieldOf(write));
      else this.#acknowledged.set(fieldOf(write), write);
    }
  }

  /** False if Redis is not at the `expected` stamp. */
  async #write(expected: string, writes: Write[], newId = this.id): Promise<boolean> {
    if (this.#ended) throw this.#ended;
    const { id, epoch, token, home, holder, leaseMs } = this.lease;
    const stamp = expected && writes.length === 0 ? expected : `${token} ${++this.#attempts}`;
    const changes = writes.flatMap((write) => [
      fieldOf(write),
      write.value === undefined ? '' : JSON.stringify(write.value),
    ]);
    const head = [expected, stamp, STORE_FORMAT, id, newId, epoch, token, home, holder, leaseMs];
    const outcome = await runScript(this.server, WRITE, [...head, ...changes]);
    if (outcome === 'written') this.#stamp = stamp;
    if (outcome !== 'lost') return outcome === 'written';

    const lost = new Failure('locked', `Another hub has taken ${this.name}.`, 'Use that hub, or stop it first.');
    this.#end(lost);
    this.watcher.onLost(lost);
    throw lost;
  }

  #end(reason: Failure): void {
    this.#ended ??= reason;
    clearInterval(this.#renewal);
  }
}

/** A managed server may not say. */
async function mayLoseWrites(server: RedisServer): Promise<boolean> {
  const settings = (await server.send(['CONFIG', 'GET', 'append*']).catch(() => undefined)) as string[] | undefined;
  return (
    settings !== undefined && !(/appendonly,yes/.test(String(settings)) && /appendfsync,always/.test(String(settings)))
  );
}
