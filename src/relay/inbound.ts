import { once } from 'node:events';
import { connect } from 'node:net';
import { Failure } from '../platform/failure.ts';
import { joinSocket } from '../protocol/link/carry.ts';
import type { Exchange } from '../protocol/link/exchange.ts';

/** A server that listens on "localhost" may have taken either. */
const LOOPBACK = ['127.0.0.1', '::1'];

/** Carries one forwarded connection to a port on the environment's loopback. */
export async function dialPort({ port }: { port: number }, { stream, signal }: Exchange): Promise<void> {
  for (const host of LOOPBACK) {
    const socket = connect({ host, port, noDelay: true, allowHalfOpen: true, signal });
    const isConnected = await once(socket, 'connect').catch(() => false);
    if (isConnected) return joinSocket(stream, socket);
  }
  throw new Failure('unreachable', `Nothing listens on port ${port}.`, 'Start the server.');
}
