import { once } from 'node:events';
import {
  createServer,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  type RequestOptions,
  type ServerResponse,
  request as send,
} from 'node:http';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';

export interface Handlers {
  request(request: IncomingMessage, response: ServerResponse): Promise<void>;
  connect?(authority: string, head: Buffer): Promise<void>;
}

/** Each request that is sent ahead of its turn would cost a connection of its own. */
export const MAX_PIPELINED = 16;
const OF_ONE_HOP = /^(connection|keep-alive|proxy-[\w-]+|te|trailer|transfer-encoding|upgrade|expect)$/i;

/** Speaks HTTP on one stream of a link, until that ends. No port is opened. */
export async function serveHttp(stream: Duplex, handlers: Handlers): Promise<void> {
  let open = 0;
  let tunnel: Promise<unknown> | undefined;
  const server = createServer({ keepAliveTimeout: 0, requestTimeout: 0 }, (request, response) => {
    response.on('close', () => open--);
    if (++open > MAX_PIPELINED) stream.destroy();
    else handlers.request(request, response).catch(() => stream.destroy());
  });
  server.on('connect', ({ url = '' }, _stream, head) => {
    tunnel = (handlers.connect?.(url, head) ?? Promise.resolve()).catch(() => {}).then(() => stream.destroy());
  });
  if (stream.destroyed) return;
  const closed = new Promise((resolve) => stream.on('close', resolve));
  server.emit('connection', stream);
  await closed;
  await tunnel;
}

/** Those that are meant for the far end. */
export function onwardHeaders({ headers }: IncomingMessage): OutgoingHttpHeaders {
  const kept = Object.entries(headers).filter(([name]) => !OF_ONE_HOP.test(name));
  // A body without a stated length would be read as the next request.
  return { ...Object.fromEntries(kept), ...(headers['transfer-encoding'] && { 'transfer-encoding': 'chunked' }) };
}

/** Streams a request on, and its answer back. It fails only if the answer has not begun. Redirects are not followed. */
export async function passOn(request: IncomingMessage, response: ServerResponse, options: RequestOptions) {
  const onward = send({ ...options, method: request.method }).on('error', () => {});
  response.on('close', () => response.writableFinished || onward.destroy());
  request.pipe(onward);
  const [answer] = (await once(onward, 'response')) as [IncomingMessage];
  const headers = answer.rawHeaders.filter((_each, at, all) => !OF_ONE_HOP.test(all[at - (at % 2)] ?? ''));
  response.writeHead(answer.statusCode ?? 502, headers).flushHeaders();
  await pipeline(answer, response).catch(() => response.destroy());
}
