import type { Socket } from 'node:net';
import { KeyedMutex } from '../../platform/async/keyed-mutex.ts';
import { Failure } from '../../platform/failure.ts';
import { log } from '../../platform/log.ts';
import { carrySocket } from '../../protocol/link/carry.ts';
import { DASHBOARD_PORT } from '../../protocol/vocabulary.ts';
import { recordEvent } from '../../state/store/history.ts';
import type { ForwardRecord } from '../../state/store/records.ts';
import type { State } from '../../state/store/state.ts';
import type { Environments } from '../environments.ts';
import { type Listener, listenOnLocalhost } from './localhost.ts';

export type ForwardRequest = Omit<ForwardRecord, 'localPort'> & { localPort?: number };

const MAX_FORWARDS = 100;
/** Of one environment. Well under what a link serves at once, so that a load test cannot break it. */
const MAX_CONNECTIONS = 512;

const keyOf = ({ environment, port }: ForwardRequest) => `${environment} ${port}`;

/** In order of preference, where 0 is any. A project's file can name `port`, so that never takes the dashboard's. */
export function localPortsFor({ port, localPort }: ForwardRequest): number[] {
  if (localPort) return [localPort];
  return port === DASHBOARD_PORT ? [0] : [port, 0];
}

/** Ports of environments, offered on the host's loopback. They are stored, so the next hub offers them again. */
export class Forwards {
  readonly #listeners = new Map<string, Listener>();
  readonly #connections = new Map<string, number>();
  readonly #turns = new KeyedMutex();

  constructor(
    private readonly state: State,
    private readonly environments: Environments,
  ) {
    state.changes.listen(() => {
      for (const record of state.all('forwards')) if (this.#isOrphan(record)) void this.#inBackground(record);
    });
  }

  /** Without `localPort` it keeps the one that it has, else takes the same number as inside, else any. */
  open(request: ForwardRequest): Promise<ForwardRecord> {
    return this.#turns.run('', async () => {
      const known = this.#listeners.has(keyOf(request)) ? this.state.get('forwards', keyOf(request)) : undefined;
      if (known && (request.localPort ?? known.localPort) === known.localPort) return this.#share(known, request);
      const count = this.state.all('forwards').filter(({ environment }) => environment === request.environment).length;
      if (!known && count >= MAX_FORWARDS) {
        const cause = `${request.environment} already has ${MAX_FORWARDS} forwarded ports.`;
        throw new Failure('limit_reached', cause, 'Stop one with `tmux-claude forward --stop`.');
      }
      return this.#listen(request, localPortsFor(request));
    });
  }

  close(record: ForwardRecord): Promise<void> {
    return this.#turns.run('', () => this.#close(record));
  }

  /** For a new hub. A port that was taken in the meantime is replaced by another. */
  async restore(): Promise<void> {
    await Promise.all(this.state.all('forwards').map((record) => this.#inBackground(record)));
  }

  /** One that a second owner has asked for must not end with the first, so it becomes the environment's. */
  async #share(known: ForwardRecord, request: ForwardRequest): Promise<ForwardRecord> {
    if (known.hierarchyId === undefined || known.hierarchyId === request.hierarchyId) return known;
    const shared = { ...known, hierarchyId: undefined };
    await this.state.change((draft) => draft.put('forwards', keyOf(shared), shared));
    return shared;
  }

  #inBackground(record: ForwardRecord): Promise<unknown> {
    const settle = async () => {
      if (this.state.get('forwards', keyOf(record)) !== record) return;
      await (this.#isOrphan(record) ? this.#close(record) : this.#listen(record, [record.localPort, 0]));
    };
    return this.#turns.run('', settle).catch((error) => log(`Forward ${keyOf(record)}`, error));
  }

  async #listen(request: ForwardRequest, localPorts: number[]): Promise<ForwardRecord> {
    const { environment, hierarchyId, port } = request;
    const key = keyOf(request);
    let listener: Listener | undefined;
    for (const localPort of localPorts) {
      listener ??= await listenOnLocalhost(localPort, (socket) => void this.#carry(socket, request));
    }
    if (!listener) {
      const cause = `Port ${localPorts[0]} of this machine is in use, or closed to you.`;
      throw new Failure('already_exists', cause, 'Name another local port, or none.');
    }
    const record = { environment, hierarchyId, port, localPort: listener.port };
    try {
      await this.state.change((draft) => {
        if (draft.get('forwards', key)?.localPort === record.localPort) return;
        draft.put('forwards', key, record);
        const text = `Port ${port} of ${environment} is at localhost:${record.localPort}`;
        const data = { port, localPort: record.localPort };
        recordEvent(draft, { type: 'forward.opened', text, environment, hierarchyId, data });
      });
    } catch (error) {
      listener.close();
      throw error;
    }
    this.#listeners.get(key)?.close();
    this.#listeners.set(key, listener);
    return record;
  }

  async #close(record: ForwardRecord): Promise<void> {
    const { environment, hierarchyId, port, localPort } = record;
    await this.state.change((draft) => {
      if (!draft.get('forwards', keyOf(record))) return;
      draft.remove('forwards', keyOf(record));
      const text = `Port ${port} of ${environment} is no longer forwarded`;
      recordEvent(draft, { type: 'forward.closed', text, environment, hierarchyId, data: { port, localPort } });
    });
    this.#listeners.get(keyOf(record))?.close();
    this.#listeners.delete(keyOf(record));
  }

  async #carry(socket: Socket, { environment, port }: ForwardRequest): Promise<void> {
    const open = () => this.#connections.get(environment) ?? 0;
    if (open() >= MAX_CONNECTIONS) return void socket.destroy();
    this.#connections.set(environment, open() + 1);
    await carrySocket(socket, async (signal) =>
      (await this.environments.relay(environment)).open('dialPort', { port }, { signal }),
    );
    this.#connections.set(environment, open() - 1);
  }

  #isOrphan({ environment, hierarchyId }: ForwardRecord): boolean {
    const lives = (id: string) => this.state.get('hierarchies', id) ?? this.state.get('delegations', id);
    const isOver = hierarchyId !== undefined && !lives(hierarchyId);
    return isOver || !this.state.get('environments', environment);
  }
}
