import { Failure } from '../platform/failure.ts';
import { joinUntilHangUp } from '../protocol/link/carry.ts';
import type { Exchange } from '../protocol/link/exchange.ts';
import { dial, socketPath } from '../protocol/link/socket.ts';

/** Carries the exchange's stream to the deputy on this machine, until either end hangs up. */
export async function dialHub({ folder }: { folder: string }, exchange: Exchange): Promise<void> {
  const socket = await dial(socketPath(folder, 'hub.sock'));
  if (!socket) throw new Failure('not_found', `No hub runs in ${folder}.`, 'Start one.');
  await joinUntilHangUp(exchange, socket);
}
