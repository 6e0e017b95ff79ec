import { once } from 'node:events';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { errnoOf } from '../../platform/failure.ts';

export interface Listener {
  port: number;
  /** Also ends its connections. */
  close(): void;
}

const NO_IPV6 = ['EADDRNOTAVAIL', 'EAFNOSUPPORT', 'EPROTONOSUPPORT'];
const TRIES_FOR_ANY_PORT = 10;

/** Listens on both addresses of "localhost", so that the name cannot lead elsewhere. Port 0 is any. Undefined if taken. */
export async function listenOnLocalhost(port: number, serve: (socket: Socket) => void): Promise<Listener | undefined> {
  if (port && process.platform !== 'linux' && (await isTakenEverywhere(port))) return undefined;
  const sockets = new Set<Socket>();
  const accept = (socket: Socket) => {
    sockets.add(socket.on('close', () => sockets.delete(socket)));
    serve(socket);
  };
  for (let tries = port ? 1 : TRIES_FOR_ANY_PORT; tries > 0; tries--) {
    const servers: Server[] = [];
    const listen = async (host: string, port: number) => {
      const server = createServer({ noDelay: true, allowHalfOpen: true }, accept).on('error', () => {});
      await once(server.listen({ host, port }), 'listening');
      servers.push(server);
      return (server.address() as AddressInfo).port;
    };
    const close = () => {
      for (const server of servers) server.close();
      for (const socket of sockets) socket.destroy();
    };
    try {
      const taken = await listen('127.0.0.1', port);
      await listen('::1', taken).catch((error) => NO_IPV6.includes(errnoOf(error) ?? '') || Promise.reject(error));
      return { port: taken, close };
    } catch (error) {
      close();
      if (errnoOf(error) !== 'EADDRINUSE' && errnoOf(error) !== 'EACCES') throw error;
    }
  }
  return undefined;
}

/** macOS lets a listener on loopback take the connections of one on all addresses, where Linux refuses it. */
async function isTakenEverywhere(port: number): Promise<boolean> {
  for (const host of ['0.0.0.0', '::']) {
    const server = createServer((socket) => socket.destroy());
    const error = await once(server.listen({ host, port }), 'listening').then(() => undefined, errnoOf);
    server.close();
    if (error === 'EADDRINUSE') return true;
  }
  return false;
}
