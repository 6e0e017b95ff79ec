import { once } from 'node:events';
import { chmodSync, lstatSync, mkdirSync, rmSync } from 'node:fs';
import { connect, type ListenOptions, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { poll } from '../../platform/async/poll.ts';
import { digestOf } from '../../platform/digest.ts';
import { errnoOf, Failure } from '../../platform/failure.ts';

/** macOS allows 104 bytes in a socket's path, Linux 108. */
const MAX_PATH_BYTES = 100;
const PORT_RELEASE_MS = 3000;

/** `<folder>/<name>`, or a short private stand-in where that is too long for a Unix socket. */
export function socketPath(folder: string, name: string): string {
  const wanted = join(folder, name);
  if (Buffer.byteLength(wanted) <= MAX_PATH_BYTES) return wanted;

  const uid = process.getuid?.();
  const short = `/tmp/tmux-claude-${uid}`;
  mkdirSync(short, { recursive: true, mode: 0o700 });
  const stats = lstatSync(short);
  if (!stats.isDirectory() || stats.uid !== uid || (stats.mode & 0o077) !== 0) {
    throw new Failure('forbidden', `${short} is not private to you.`, 'Remove it, or set a shorter TMUX_CLAUDE_HOME.');
  }
  return join(short, `${digestOf(wanted, 16)}.sock`);
}

/** Undefined when nothing listens there. */
export function dial(path: string): Promise<Socket | undefined> {
  return new Promise((resolve, reject) => {
    const socket = connect(path, () => resolve(socket));
    socket.on('error', (error) => {
      if (['ENOENT', 'ECONNREFUSED', 'ECONNRESET'].includes(errnoOf(error) ?? '')) resolve(undefined);
      else reject(error);
    });
  });
}

/** The caller must know that no live process owns `path`. */
export async function listenPrivately(server: Server, path: string): Promise<void> {
  rmSync(path, { force: true });
  await listen(server, { path });
  chmodSync(path, 0o600);
}

/** Resolves with the port: the preferred one if it is free. */
export async function listenOnLoopback(server: Server, preferred = 0): Promise<number> {
  const host = '127.0.0.1';
  // The process that had the port may still be on its way out.
  const tryPreferred = () =>
    listen(server, { host, port: preferred }).then(
      () => true,
      () => false,
    );
  if (!preferred || !(await poll(tryPreferred, PORT_RELEASE_MS))) await listen(server, { host, port: 0 });
  const address = server.address();
  return typeof address === 'object' && address ? address.port : 0;
}

async function listen(server: Server, options: ListenOptions): Promise<void> {
  await once(server.listen(options), 'listening');
}
