import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { eventually } from '../../world/world.ts';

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

/** A self-signed certificate for these names, as `key`, `cert` and the `file` that holds the latter. */
export function makeCertificate(...names) {
  const folder = mkdtempSync(join(tmpdir(), 'tc-tls-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [keyFile, file, config] = ['key.pem', 'cert.pem', 'openssl.cnf'].map((name) => join(folder, name));
  const alternatives = names.map((name) => `DNS:${name}`).join(',');
  writeFileSync(
    config,
    `[req]\ndistinguished_name=dn\nx509_extensions=ext\n[dn]\n[ext]\nsubjectAltName=${alternatives}\n`,
  );
  const request = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-subj', '/CN=test', '-config', config];
  execFileSync('openssl', [...request, '-keyout', keyFile, '-out', file], { stdio: 'ignore' });
  return { key: readFileSync(keyFile), cert: readFileSync(file), file };
}

/** Serves each connection on a loopback port with `serve`, as the hub serves each stream of a link. */
export async function startFront(serve) {
  const sockets = new Set();
  const server = createTcpServer({ allowHalfOpen: true }, (socket) => {
    const ended = new AbortController();
    sockets.add(socket.on('error', () => {}).on('close', () => ended.abort()));
    void serve(socket, ended.signal);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}
