import type { IncomingMessage, ServerResponse } from 'node:http';
import { isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import { copyAll } from '../../protocol/link/splice.ts';
import {
  type Destination,
  destinationOf,
  parseDestination,
  parseHost,
  showDestination,
} from '../../protocol/network-rules.ts';
import { proxyAuthorization } from '../../protocol/proxy-settings.ts';
import { causeOf, dial, dialProxy, type Route, secure } from './dial.ts';
import { onwardHeaders, passOn, serveHttp } from './http-stream.ts';
import { serverNameGate } from './server-name.ts';

/** What the policy says of a destination. It fails with `Refused`. */
export type Admit = (destination: Destination, scheme: 'http' | 'https') => Promise<Route>;

export class Refused extends Error {}

interface Rejection {
  status: number;
  /** Of a refused tunnel, most clients show only this. */
  phrase: string;
  text: string;
}

const ESTABLISHED = 'HTTP/1.1 200 Connection Established\r\n\r\n';
const MALFORMED: Rejection = {
  status: 400,
  phrase: 'Bad Request',
  text: 'This is a proxy. It takes CONNECT host:port, or a request with a whole http:// URL.\n',
};

/** An HTTP proxy for one connection from an environment. `signal` is aborted when that has ended. */
export function serveProxy(stream: Duplex, admit: Admit, signal: AbortSignal): Promise<void> {
  return serveHttp(stream, {
    connect: (authority, head) => tunnel(stream, authority, head, admit, signal),
    request: (request, response) => fetchFor(request.url ?? '', request, response, admit, signal),
  });
}

async function tunnel(stream: Duplex, authority: string, head: Buffer, admit: Admit, signal: AbortSignal) {
  const reject = ({ status, phrase, text }: Rejection) => {
    const answer = `HTTP/1.1 ${status} ${phrase}\r\ncontent-length: ${Buffer.byteLength(text)}\r\nconnection: close\r\n\r\n`;
    return new Promise<void>((resolve) => stream.end(answer + text, resolve));
  };
  const destination = parseDestination(authority);
  if (!destination) return reject(MALFORMED);
  const fail = (error: unknown) => reject(rejectionFor(destination, error));
  const route = await admit(destination, 'https').catch(fail);
  if (!route) return;
  const isShareable = !isIP(destination.host) && destination.host !== 'localhost';
  if (isShareable && destination.port === 80) return plainTunnel(stream, destination, head, admit, signal);
  const socket = await dial(route, signal).catch(fail);
  if (!socket) return;

  const gate = serverNameGate(async (name) => {
    const host = parseHost(name ?? '');
    if (!isShareable || host === destination.host) return;
    if (!host) throw new Refused('The TLS hello names no server.');
    await admit({ host, port: destination.port }, 'https');
  });
  stream.write(ESTABLISHED);
  const copies = [copyAll(socket, stream), copyAll(gate, socket)];
  gate.write(head);
  stream.pipe(gate);
  await Promise.all(copies).finally(() => socket.destroy());
}

/** Some clients tunnel plain HTTP too. Passed on unread, its Host header could choose another site. */
function plainTunnel(stream: Duplex, { host }: Destination, head: Buffer, admit: Admit, signal: AbortSignal) {
  stream.write(ESTABLISHED);
  stream.unshift(head);
  return serveHttp(stream, {
    request(request, response) {
      const target = request.url?.startsWith('/') ? `http://${host}${request.url}` : '';
      return fetchFor(target, request, response, admit, signal);
    },
  });
}

/** Each request is checked by itself, since one connection to a proxy can ask for many hosts. */
async function fetchFor(
  target: string,
  request: IncomingMessage,
  response: ServerResponse,
  admit: Admit,
  signal: AbortSignal,
) {
  const reject = ({ status, phrase, text }: Rejection) =>
    void response.writeHead(status, phrase, { 'content-type': 'text/plain', connection: 'close' }).end(text);
  const url = URL.parse(target);
  const scheme = (['http', 'https'] as const).find((each) => url?.protocol === `${each}:`);
  const destination = url && destinationOf(url);
  if (!url || !scheme || !destination) return reject(MALFORMED);
  try {
    const route = await admit(destination, scheme);
    // Proxies seldom tunnel to port 80, so plain HTTP goes to the host's as it came to us.
    const proxy = scheme === 'http' ? route.proxy : undefined;
    const plain = await (proxy ? dialProxy(proxy, signal) : dial(route, signal));
    const socket = scheme === 'https' ? await secure(plain, destination) : plain;
    // The Host header is the name that was checked. Another could be a second site at the same address.
    const headers = { ...onwardHeaders(request), host: url.host, ...(proxy && proxyAuthorization(proxy)) };
    const path = (proxy ? url.origin : '') + url.pathname + url.search;
    await passOn(request, response, { path, headers, createConnection: () => socket }).finally(() => socket.destroy());
  } catch (error) {
    reject(rejectionFor(destination, error));
  }
}

function rejectionFor(destination: Destination, error: unknown): Rejection {
  return error instanceof Refused
    ? { status: 403, phrase: 'Refused by the tmux-claude network policy', text: `${error.message}\n` }
    : {
        status: 502,
        phrase: 'Bad Gateway',
        text: `${showDestination(destination)} cannot be reached: ${causeOf(error)}.\n`,
      };
}
