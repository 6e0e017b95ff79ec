import { readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { log, logTo } from '../platform/log.ts';
import { readGreeting } from '../protocol/link/greeting.ts';
import { dial, listenPrivately, socketPath } from '../protocol/link/socket.ts';
import { type RelayIdentity, startRelay } from './relay.ts';

/**
 * Joins the hub, on our standard streams, to the relay of this folder. If one of the same bundle runs, this process
 * is only a pipe to it. Otherwise it becomes the relay, and ends the one that differs.
 */
export async function joinOrBecomeRelay(identity: RelayIdentity): Promise<void> {
  const path = socketPath(identity.folder, 'relay.sock');
  const running = await dial(path);
  const [bundle, pid] = (running && (await readGreeting(running)))?.split(' ') ?? [];
  process.stdout.on('error', () => {});
  process.stderr.on('error', () => {});

  if (running && bundle === identity.bundle) {
    process.stdout.write('ready\n');
    process.stdin.pipe(running).pipe(process.stdout);
    running.on('close', () => process.stdout.write('', () => process.exit(0)));
    return;
  }
  if (running && pid) {
    process.kill(Number(pid), 'SIGTERM');
    await new Promise((resolve) => running.on('close', resolve).resume());
  }

  logTo(join(identity.folder, 'relay.log'));
  process.on('SIGHUP', () => {});
  const serveLink = await startRelay(identity);
  process.on('uncaughtException', (error) => log('Unexpected', error));
  const server = createServer((socket) => {
    socket.write(`${identity.bundle} ${process.pid}\n`);
    serveLink(socket, socket);
  });
  await listenPrivately(server, path);
  removeOtherBundles(identity);
  process.stdout.write('ready\n');
  serveLink(process.stdin, process.stdout);
}

function removeOtherBundles({ folder, file }: RelayIdentity): void {
  for (const name of readdirSync(folder)) {
    if (/^relay-\w+\.cjs$/.test(name) && join(folder, name) !== file) rmSync(join(folder, name), { force: true });
  }
}
