import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';
import { eventually } from '../world/world.ts';

/** An HTTP server on loopback that ends with the running test, and keeps the requests that it got. */
export async function startServer(answer = (_request, response) => response.end('hello'), server = createServer()) {
  const requests = [];
  server.on('request', (request, response) => {
    requests.push(request);
    answer(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { server, requests, port: server.address().port };
}

/** Ends the relay of a container, by its process id. The hub starts another. */
export async function killRelay(world, name) {
  const relayPid = () => world.sh(name, 'echo $PPID');
  const before = await relayPid();
  await world.sh(name, `kill -9 ${before}`).catch(() => {});
  await eventually(async () => (await relayPid().catch(() => before)) !== before, 'there is a new relay');
}

/** Fetches from inside, by way of the proxy. Resolves with the body or curl's complaint, and then the status. */
export function curl(world, name, url, flags = '') {
  return world.sh(name, `curl -sS --noproxy '' -w ' %{http_code}' ${flags} ${url} 2>&1 || true`);
}
