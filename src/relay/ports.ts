import type { Server } from 'node:net';
import { RecordFile } from '../platform/files/record-file.ts';
import { listenOnLoopback } from '../protocol/link/socket.ts';

/** The relay's loopback ports by name. Running instances know them, so the next relay takes the same ones. */
export class Ports {
  readonly #file: RecordFile<Record<string, unknown>>;
  readonly #ports: Record<string, unknown>;

  constructor(folder: string) {
    this.#file = new RecordFile(folder, 'ports.json');
    this.#ports = this.#file.read() ?? {};
  }

  get names(): string[] {
    return Object.keys(this.#ports);
  }

  async listen(name: string, server: Server): Promise<number> {
    const port = await listenOnLoopback(server, Number(this.#ports[name] ?? 0));
    if (port !== this.#ports[name]) {
      this.#ports[name] = port;
      this.#file.write(this.#ports);
    }
    return port;
  }
}
