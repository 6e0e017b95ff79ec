import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { createServer, type IncomingMessage, request } from 'node:http';
import { type AddressInfo, connect, type Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { engineSocket, scratchFolder } from './fixture.ts';

export interface ProxyOptions {
  /** A socket path, or `tcp` for a loopback port. */
  at?: string;
  /** Answers in the engine's place. */
  answer?(path: string, body: string): { status: number; json: unknown } | undefined;
  rewrite?(body: string): string;
}

/** The test engine at another address, where it can be made to look like another kind of engine. */
export async function proxyEngine({ at = join(scratchFolder(), 'proxy.sock'), answer, rewrite }: ProxyOptions = {}) {
  const server = createServer(async (incoming, response) => {
    const { url: path = '', method } = incoming;
    const received = await buffer(incoming);
    const own = answer?.(path, received.toString());
    if (own) return void response.writeHead(own.status).end(JSON.stringify(own.json));
    const body = rewrite ? Buffer.from(rewrite(received.toString())) : received;
    const headers = { 'content-type': incoming.headers['content-type'] ?? '', 'content-length': body.length };
    request({ socketPath: engineSocket, path, method, headers, agent: false }, (upstream) =>
      pipeline(upstream, response.writeHead(upstream.statusCode ?? 502), () => {}),
    ).end(body);
  });
  const clients = new Set<Socket>();
  server.on('connection', (client) => clients.add(client)).on('upgrade', tunnel);
  const stop = () => {
    server.close();
    for (const client of clients) client.destroy();
  };
  onTestFinished(stop);

  if (at === 'tcp') server.listen(0, '127.0.0.1');
  else {
    mkdirSync(dirname(at), { recursive: true });
    server.listen(at);
  }
  await once(server, 'listening');
  const endpoint = at === 'tcp' ? `tcp://127.0.0.1:${(server.address() as AddressInfo).port}` : `unix://${at}`;
  return { endpoint, variables: { DOCKER_HOST: endpoint }, stop };
}

function tunnel({ method, url, headers }: IncomingMessage, client: Socket, head: Buffer): void {
  const upstream = connect(engineSocket);
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  upstream.write(`${method} ${url} HTTP/1.1\r\n${lines.join('')}\r\n`);
  upstream.write(head);
  client.on('error', () => {}).on('close', () => upstream.destroy());
  upstream.on('error', () => client.destroy());
  client.pipe(upstream).pipe(client);
}
