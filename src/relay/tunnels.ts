import { once } from 'node:events';
import { createServer, type Server } from 'node:net';
import { KeyedMutex } from '../platform/async/keyed-mutex.ts';
import { poll } from '../platform/async/poll.ts';
import { Failure } from '../platform/failure.ts';
import { carrySocket } from '../protocol/link/carry.ts';
import type { EgressPorts } from '../protocol/network.ts';
import type { Ports } from './ports.ts';
import type { Uplink } from './uplink.ts';

const PREFIX = 'model:';
const PORT_RELEASE_MS = 3000;
/** Of each port. The link would break long before the relay does. */
const MAX_CONNECTIONS = 512;

/** Loopback ports that lead over the link: to each hierarchy's model and, in a confined container, to the hub's proxy. */
export class Tunnels {
  readonly #models = new Map<string, Promise<number>>();
  readonly #hostPorts = new Map<number, Server[]>();
  readonly #turns = new KeyedMutex();
  #proxy: Server | undefined;

  constructor(
    private readonly ports: Ports,
    private readonly uplink: Uplink,
  ) {}

  async reopen(): Promise<void> {
    const names = this.ports.names.filter((name) => name.startsWith(PREFIX));
    await Promise.all(names.map((name) => this.portFor(name.slice(PREFIX.length))));
  }

  portFor(hierarchyId: string): Promise<number> {
    const port =
      this.#models.get(hierarchyId) ?? this.ports.listen(PREFIX + hierarchyId, this.#server('model', { hierarchyId }));
    this.#models.set(hierarchyId, port);
    return port;
  }

  /** Opens these and closes the others. Resolves with the host's ports that something in here has taken. */
  openEgressPorts({ proxyPort, hostPorts }: EgressPorts): Promise<number[]> {
    return this.#turns.run('', async () => {
      // The relay that had the port may still be on its way out.
      this.#proxy ??= await poll(() => this.#listen('127.0.0.1', proxyPort, 'proxy'), PORT_RELEASE_MS);
      if (!this.#proxy) {
        throw new Failure(
          'startup_failed',
          `The proxy's port ${proxyPort} is in use.`,
          'Stop and start the environment.',
        );
      }
      for (const [port, servers] of this.#hostPorts) {
        if (hostPorts.includes(port)) continue;
        for (const server of servers) server.close();
        this.#hostPorts.delete(port);
      }
      for (const port of hostPorts.filter((each) => !this.#hostPorts.has(each))) {
        const first = await this.#listen('127.0.0.1', port, 'hostPort');
        const second = first && (await this.#listen('::1', port, 'hostPort'));
        if (first) this.#hostPorts.set(port, second ? [first, second] : [first]);
      }
      return hostPorts.filter((port) => !this.#hostPorts.has(port));
    });
  }

  async #listen(host: string, port: number, method: string): Promise<Server | undefined> {
    const server = this.#server(method, { port }).on('error', () => {});
    return once(server.listen({ host, port }), 'listening').then(
      () => server,
      () => undefined,
    );
  }

  /** While the hub is away, a new connection waits for it. */
  #server(method: string, params: object): Server {
    const server = createServer({ noDelay: true, allowHalfOpen: true }, (socket) => {
      void carrySocket(socket, async (signal) => (await this.uplink.current(signal)).open(method, params, { signal }));
    });
    server.maxConnections = MAX_CONNECTIONS;
    return server;
  }
}
