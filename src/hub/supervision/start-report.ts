import { createServer } from 'node:net';
import { waitAtMost } from '../../platform/async/deadline.ts';
import { log } from '../../platform/log.ts';
import { readGreeting } from '../../protocol/link/greeting.ts';
import { dial, listenPrivately, socketPath } from '../../protocol/link/socket.ts';
import type { Home } from '../../state/settings/home.ts';

// Until a hub takes calls, it says on a socket of its own what it is doing. That tells a slow start from a frozen one.

const ANSWER_MS = 1000;

/** Resolves with the function that ends the report. */
export async function reportStart(home: Home, doing: () => string): Promise<() => void> {
  const server = createServer((socket) => socket.on('error', () => {}).end(`${doing()}\n`)).unref();
  await listenPrivately(server, socketOf(home)).catch((error) => log('The start cannot be reported', error));
  return () => void server.close();
}

/** What a hub that is starting says it does. Undefined if none is starting, or it does not answer. */
export async function readStartReport(home: Home): Promise<string | undefined> {
  const socket = await dial(socketOf(home)).catch(() => undefined);
  return socket && waitAtMost(ANSWER_MS, readGreeting(socket)).finally(() => socket.destroy());
}

function socketOf(home: Home): string {
  return socketPath(home.state, 'start.sock');
}
