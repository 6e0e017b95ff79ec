import { existsSync, readdirSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { unlessSilent } from '../platform/async/silence.ts';
import { errnoOf } from '../platform/failure.ts';
import { log, logTo } from '../platform/log.ts';
import { trySignal } from '../platform/signals.ts';
import { readGreeting } from '../protocol/link/greeting.ts';
import { dial, listenPrivately, socketPath } from '../protocol/link/socket.ts';
import { earlierRelays, killEarlierRelays } from './processes/earlier-relays.ts';
import { type RelayIdentity, startRelay } from './relay.ts';

/** What a relay gets on top of the hub's patience while it waits for a processor or a disk. */
const WHILE_WORKING_MS = 12_000;

/**
 * Joins the hub, on our standard streams, to the relay of this folder. If one of the same bundle answers, this process
 * is only a pipe to it. Otherwise it becomes the relay, and ends the one that differs or is silent.
 */
export async function joinOrBecomeRelay(identity: RelayIdentity): Promise<void> {
  const { folder, patienceMs } = identity;
  const path = socketPath(folder, 'relay.sock');
  // A relay that takes up no connections at last has no room for more.
  const running = await dial(path).catch((error) => (errnoOf(error) === 'EAGAIN' ? undefined : Promise.reject(error)));
  const [bundle, pid] = (running && (await greetingOf(running, identity)))?.split(' ') ?? [];
  process.stdout.on('error', () => {});
  process.stderr.on('error', () => {});

  if (running && bundle === identity.bundle) {
    process.stdout.write('ready\n');
    process.stdin.pipe(running).pipe(process.stdout);
    running.on('close', () => process.stdout.write('', () => process.exit(0)));
    // A pipe that is frozen does not end with its link.
    return killEarlierRelays(folder, Number(pid)).catch(() => {});
  }
  if (running && pid) {
    trySignal(Number(pid), 'SIGTERM');
    await unlessSilent(patienceMs, new Promise((resolve) => running.on('close', resolve).resume()));
  }
  running?.destroy();

  const logFile = join(folder, 'relay.log');
  if (running || existsSync(logFile)) await killEarlierRelays(folder);
  logTo(logFile);
  if (running && !pid) log('The relay before this one did not answer, and was replaced');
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

async function greetingOf(running: Socket, { folder, patienceMs }: RelayIdentity): Promise<string | undefined> {
  const greeting = readGreeting(running).then((line) => ({ line }));
  const prompt = await unlessSilent(patienceMs, greeting);
  const isOnlySlow = !prompt && (await earlierRelays(folder)).some(({ state }) => state === 'working');
  return (isOnlySlow ? await unlessSilent(WHILE_WORKING_MS, greeting) : prompt)?.line;
}

function removeOtherBundles({ folder, file }: RelayIdentity): void {
  for (const name of readdirSync(folder)) {
    if (/^relay-\w+\.cjs$/.test(name) && join(folder, name) !== file) rmSync(join(folder, name), { force: true });
  }
}
