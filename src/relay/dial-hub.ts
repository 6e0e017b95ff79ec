import { addAbortSignal } from 'node:stream';
import { Failure } from '../platform/failure.ts';
import type { Exchange } from '../protocol/link/exchange.ts';
import { dial, socketPath } from '../protocol/link/socket.ts';
import { copyAll } from '../protocol/link/splice.ts';

/** Carries the exchange's stream to the deputy on this machine, until either end hangs up. */
export async function dialHub({ folder }: { folder: string }, { stream, signal }: Exchange): Promise<void> {
  const socket = await dial(socketPath(folder, 'hub.sock'));
  if (!socket) throw new Failure('not_found', `No hub runs in ${folder}.`, 'Start one.');
  try {
    stream.pipe(addAbortSignal(signal, socket));
    await copyAll(socket, stream);
  } finally {
    socket.destroy();
  }
}
