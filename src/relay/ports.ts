import type { Server } from 'node:net';
import { join } from 'node:path';
import { readObjectIfPresent, writePrivateFile } from '../platform/files/private-file.ts';
import { listenOnLoopback } from '../protocol/link/socket.ts';

/** The relay's loopback ports by name. Running instances know them, so the next relay takes the same ones. */
export class Ports {
  readonly #file: string;
  readonly #ports: Record<string, unknown>;

  constructor(folder: string) {
    this.#file = join(folder, 'ports.json');
    this.#ports = readObjectIfPresent(this.#file) ?? {};
  }

  get names(): string[] {
    return Object.keys(this.#ports);
  }

  async listen(name: string, server: Server): Promise<number> {
    const port = await listenOnLoopback(server, Number(this.#ports[name] ?? 0));
    if (port !== this.#ports[name]) {
      this.#ports[name] = port;
      writePrivateFile(this.#file, JSON.stringify(this.#ports));
    }
    return port;
  }
}
