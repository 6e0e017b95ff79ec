import { createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream/promises';
import type { Ports } from './ports.ts';
import type { Uplink } from './uplink.ts';

const PREFIX = 'model:';

/** A loopback port per hierarchy that leads, over the link, to its model on the host's loopback. */
export class Tunnels {
  readonly #opened = new Map<string, Promise<number>>();

  constructor(
    private readonly ports: Ports,
    private readonly uplink: Uplink,
  ) {}

  async reopen(): Promise<void> {
    const names = this.ports.names.filter((name) => name.startsWith(PREFIX));
    await Promise.all(names.map((name) => this.portFor(name.slice(PREFIX.length))));
  }

  portFor(hierarchyId: string): Promise<number> {
    const serve = (socket: Socket) => void this.#carry(socket, hierarchyId).catch(() => socket.destroy());
    const port =
      this.#opened.get(hierarchyId) ?? this.ports.listen(PREFIX + hierarchyId, createServer({ noDelay: true }, serve));
    this.#opened.set(hierarchyId, port);
    return port;
  }

  async #carry(socket: Socket, hierarchyId: string): Promise<void> {
    const gone = new AbortController();
    socket.on('error', () => {}).on('close', () => gone.abort());
    const link = await this.uplink.current(gone.signal);
    const { exchange, result } = link.open('model', { hierarchyId }, { signal: gone.signal });
    socket.pipe(exchange.stream);
    await Promise.all([result, pipeline(exchange.stream, socket)]);
  }
}
