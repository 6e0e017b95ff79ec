import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { request } from 'node:http';
import { connect, isIP, type LookupFunction, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { errnoOf, messageOf } from '../../platform/failure.ts';
import { type Destination, destinationOf, showDestination } from '../../protocol/network-rules.ts';
import { proxyAuthorization } from '../../protocol/proxy-settings.ts';

/** How to get to a destination. */
export interface Route {
  destination: Destination;
  /** What its name stood for when it was checked. It is never looked up again. */
  addresses: string[];
  /** The host's own proxy, which is then given the name. */
  proxy?: URL;
}

const CONNECT_MS = 30_000;
/** Node's own 250 ms gives up on an address that is merely far away. */
const NEXT_ADDRESS_MS = 2000;
const KEEP_ALIVE_MS = 60_000;

/** Empty if the name does not resolve. `localhost` and `invalid` are never asked of a name server (RFC 6761). */
export async function resolveHost(host: string): Promise<string[]> {
  if (isIP(host)) return [host];
  if (/(^|\.)localhost$/.test(host)) return ['127.0.0.1', '::1'];
  if (/(^|\.)invalid$/.test(host)) return [];
  return (await lookup(host, { all: true }).catch(() => [])).map(({ address }) => address);
}

/** A connection to the destination, through a tunnel if there is a proxy. `signal` also ends it later. */
export async function dial({ destination, addresses, proxy }: Route, signal: AbortSignal): Promise<Socket> {
  if (!proxy) return dialAddresses(destination, addresses, signal);
  const socket = await dialProxy(proxy, signal);
  const path = showDestination(destination);
  const headers = { host: path, ...proxyAuthorization(proxy) };
  const asking = request({ method: 'CONNECT', path, headers, createConnection: () => socket });
  const [{ statusCode }, , head] = await inTime(socket, once(asking.end(), 'connect'));
  if (statusCode !== 200) {
    socket.destroy();
    throw new Error(`the host's proxy answered ${statusCode}`);
  }
  if (head.length > 0) socket.unshift(head);
  return socket;
}

export async function dialProxy(proxy: URL, signal: AbortSignal): Promise<Socket> {
  try {
    const place = destinationOf(proxy);
    if (!place) throw new Error('its address is malformed');
    const socket = await dialAddresses(place, await resolveHost(place.host), signal);
    return proxy.protocol === 'https:' ? await secure(socket, place) : socket;
  } catch (error) {
    throw new Error(`the host's proxy cannot be reached (${causeOf(error)})`);
  }
}

/** Checks the certificate against the host's authorities. */
export async function secure(socket: Socket, { host }: Destination): Promise<Socket> {
  const secured = connectTls({ socket, host, servername: isIP(host) ? undefined : host }).on('error', () => {});
  await inTime(secured, once(secured, 'secureConnect'));
  return secured;
}

export function causeOf(error: unknown): string {
  return messageOf(error) || (errnoOf(error) ?? 'unknown');
}

async function dialAddresses(destination: Destination, addresses: string[], signal: AbortSignal): Promise<Socket> {
  if (addresses.length === 0) throw new Error('its name does not resolve');
  signal.throwIfAborted();
  const checked = addresses.map((address) => ({ address, family: isIP(address) }));
  const pinned: LookupFunction = (_host, _options, done) => setImmediate(done, null, checked);
  const socket = connect({
    ...destination,
    lookup: pinned,
    autoSelectFamily: true,
    autoSelectFamilyAttemptTimeout: NEXT_ADDRESS_MS,
    noDelay: true,
    allowHalfOpen: true,
    keepAlive: true,
    keepAliveInitialDelay: KEEP_ALIVE_MS,
  });
  const cut = () => socket.destroy(new Error('the connection was given up'));
  signal.addEventListener('abort', cut);
  socket.on('error', () => {}).on('close', () => signal.removeEventListener('abort', cut));
  await inTime(socket, once(socket, 'connect'));
  return socket;
}

function inTime<T>(socket: Socket, step: Promise<T>): Promise<T> {
  const timer = setTimeout(() => socket.destroy(new Error(`no answer in ${CONNECT_MS / 1000} s`)), CONNECT_MS);
  return step.finally(() => clearTimeout(timer));
}
