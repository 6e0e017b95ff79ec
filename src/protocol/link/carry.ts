import type { Socket } from 'node:net';
import { addAbortSignal, type Duplex } from 'node:stream';
import type { Exchange } from './exchange.ts';
import { copyAll } from './splice.ts';

// A TCP connection over a link. Sockets must allow half-open connections, since each direction ends by itself.

/** The far end: joins the socket that was dialled to the stream that asked for it, until both directions have ended. */
export async function joinSocket(stream: Duplex, socket: Duplex): Promise<void> {
  try {
    await Promise.all([copyAll(socket, stream), copyAll(stream, socket)]);
  } finally {
    socket.destroy();
  }
}

/** The far end, for a socket that is of no more use once it has ended or its call has failed. */
export async function joinUntilHangUp({ stream, signal }: Exchange, socket: Duplex): Promise<void> {
  stream.pipe(addAbortSignal(signal, socket));
  await copyAll(socket, stream).finally(() => socket.destroy());
}

/** The near end: carries a socket that was accepted through the call that `open` makes. It never rejects. */
export async function carrySocket(
  socket: Socket,
  open: (signal: AbortSignal) => Promise<{ exchange: Exchange; result: Promise<unknown> }>,
): Promise<void> {
  const gone = new AbortController();
  // After an orderly close, the last bytes may still be waiting for credit.
  socket.on('error', () => {}).on('close', (failed) => (failed || !socket.readableEnded) && gone.abort());
  try {
    const { exchange, result } = await open(gone.signal);
    socket.pipe(exchange.stream);
    await Promise.all([result, copyAll(exchange.stream, socket)]);
  } catch {
    gone.abort();
  }
  socket.destroy();
}
