import { once } from 'node:events';
import { createServer as createHttpsServer } from 'node:https';
import { connect } from 'node:net';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { serveGateway } from '../../../src/environment/network/gateway.ts';
import { Refused, serveProxy } from '../../../src/environment/network/proxy.ts';
import { readOpening } from '../../../src/environment/network/server-name.ts';
import { Link } from '../../../src/protocol/link/link.ts';
import { eventually } from '../../world/world.ts';
import { makeCertificate, startFront, startServer } from './servers.ts';

/** A proxy that admits site.invalid alone. No name server knows that name, so only the checked address leads there. */
function startProxy(port) {
  const admit = async ({ host }) => {
    if (host !== 'site.invalid') throw new Refused(`${host} is refused.`);
    return { destination: { host, port }, addresses: ['127.0.0.1'] };
  };
  return startFront((socket, signal) => serveProxy(socket, admit, signal));
}

function ask(port, request) {
  const socket = connect(port, '127.0.0.1');
  socket.write(request);
  return text(socket);
}

const get = (path, host) => `GET ${path} HTTP/1.1\r\nHost: ${host}\r\nConnection: close\r\n\r\n`;

describe('the proxy', () => {
  test('tunnels TLS to the address that was checked, unless the hello names another site there', async () => {
    const certificate = makeCertificate('site.invalid', 'other.invalid');
    const { port, requests } = await startServer(undefined, createHttpsServer(certificate));
    const proxy = await startProxy(port);
    const fetchAs = async (servername) => {
      const socket = connect(proxy, '127.0.0.1');
      socket.write('CONNECT site.invalid:443 HTTP/1.1\r\n\r\n');
      await once(socket, 'data');
      const secured = connectTls({ socket, servername, ca: certificate.cert, checkServerIdentity: () => undefined });
      secured.write(get('/', servername));
      return text(secured).catch(() => '');
    };
    expect(await fetchAs('site.invalid')).toMatch(/hello$/);
    expect([await fetchAs('other.invalid'), await fetchAs('')]).toEqual(['', '']);
    // For a whole https:// URL it is the host that checks the certificate, and it does not trust this one.
    expect(await ask(proxy, get('https://site.invalid/', 'site.invalid'))).toMatch(/^HTTP\/1.1 502.*self-signed/s);
    expect(requests).toHaveLength(1);
  });

  test('names the judged site in plain HTTP that comes through a tunnel', async () => {
    const { port } = await startServer(({ headers, url }, response) => response.end(headers.host + url));
    const answer = await ask(
      await startProxy(port),
      `CONNECT site.invalid:80 HTTP/1.1\r\n\r\n${get('/a', 'other.invalid')}`,
    );
    expect(answer).toMatch(/\r\n\r\nsite.invalid\/a$/);
  });

  test('passes a body on, and not the headers that were meant for itself', async () => {
    const { port, requests } = await startServer((request, response) => request.pipe(response));
    const head = 'Host: x\r\nProxy-Authorization: Basic eA==\r\nTransfer-Encoding: chunked\r\nConnection: close';
    const request = `DELETE http://site.invalid/ HTTP/1.1\r\n${head}\r\n\r\n4\r\nbody\r\n0\r\n\r\n`;
    expect(await ask(await startProxy(port), request)).toContain('\r\nbody\r\n');
    expect(requests[0].headers).not.toHaveProperty('proxy-authorization');
  });

  test('answers what is malformed with 400', async () => {
    const { port, requests } = await startServer();
    const proxy = await startProxy(port);
    const tunnel = 'CONNECT site.invalid HTTP/1.1\r\n\r\n';
    for (const request of ['nonsense\r\n\r\n', tunnel, get('/', 'site.invalid'), get('ftp://site.invalid/', 'x')]) {
      expect(await ask(proxy, request)).toMatch(/^HTTP\/1.1 400/);
    }
    expect(requests).toEqual([]);
  });

  test('reads the name in a hello however that is cut into records, and survives any damage to it', async () => {
    let hello;
    const port = await startFront((socket) => socket.once('data', (bytes) => (hello = bytes)));
    connectTls({ port, host: '127.0.0.1', servername: 'site.invalid' }).on('error', () => {});
    const message = (await eventually(() => hello)).subarray(5);
    const record = (part) => Buffer.concat([Buffer.from([22, 3, 1, part.length >> 8, part.length & 255]), part]);
    const place = fc.nat(message.length - 1);
    const check = (cut, damaged, byte) => {
      const bytes = Buffer.concat([record(message.subarray(0, cut)), record(message.subarray(cut))]);
      expect([readOpening(bytes), readOpening(bytes.subarray(0, cut))]).toEqual([
        { name: 'site.invalid' },
        'incomplete',
      ]);
      expect(readOpening(record(Buffer.from(message).fill(byte, damaged, damaged + 1)))).not.toBe('not TLS');
    };
    fc.assert(fc.property(place, place, fc.nat(255), check), { seed: 8, numRuns: 300 });
    expect(readOpening(Buffer.from('SSH-2.0-x'))).toBe('not TLS');
  });
});

describe('the gateway', () => {
  async function startGateway(answer) {
    const model = await startServer(answer);
    const variables = { ANTHROPIC_BASE_URL: `http://127.0.0.1:${model.port}/team/`, ANTHROPIC_API_KEY: 'real' };
    const access = {
      variables: () => variables,
      standIn: (name) => `for-${name}`,
      proxy: {},
      isForwardedIn: () => false,
    };
    const port = await startFront((socket, signal) => serveGateway(socket, access, signal));
    const post = (path = '/v1/messages', more = {}) =>
      fetch(`http://127.0.0.1:${port}${path}`, {
        ...{ method: 'POST', body: '{}', redirect: 'manual', headers: { 'x-api-key': 'for-ANTHROPIC_API_KEY' } },
        ...more,
      });
    return { ...model, variables, post };
  }

  test('streams an answer as it comes, and ends the request when its client does', async () => {
    const { post, requests, port } = await startGateway((_request, response) => response.write('first'));
    const reader = (await post('/v1/messages?beta=true')).body.getReader();
    expect(Buffer.from((await reader.read()).value).toString()).toBe('first');
    expect(requests[0].url).toBe('/team/v1/messages?beta=true');
    expect(requests[0].headers).toMatchObject({ 'x-api-key': 'real', host: `127.0.0.1:${port}` });
    await reader.cancel();
    await eventually(() => requests[0].socket.destroyed);
  });

  test('adds the key for its own token and for model calls only, and follows no redirect', async () => {
    const elsewhere = await startServer();
    const location = `http://127.0.0.1:${elsewhere.port}/`;
    const { post, requests } = await startGateway((_request, response) => response.writeHead(307, { location }).end());
    for (const headers of [{}, { 'x-api-key': 'real' }, { authorization: 'Bearer for-CLAUDE_CODE_OAUTH_TOKEN' }]) {
      expect((await post(undefined, { headers })).status).toBe(401);
    }
    expect((await post('/v1/files')).status).toBe(403);
    expect(requests).toEqual([]);
    expect((await post()).status).toBe(307);
    expect(elsewhere.requests).toEqual([]);
  });

  test('takes a new key at once, and says when the model cannot be reached', async () => {
    const { post, variables } = await startGateway(({ headers }, response) => response.end(headers['x-api-key']));
    expect(await (await post()).text()).toBe('real');
    variables.ANTHROPIC_API_KEY = 'new';
    expect(await (await post()).text()).toBe('new');
    variables.ANTHROPIC_BASE_URL = 'https://model.invalid';
    const failed = await post();
    expect([failed.status, (await failed.json()).error.message]).toEqual([
      502,
      expect.stringContaining('does not resolve'),
    ]);
  });
});

test('many downloads put little between a call and a slow link, and all of them finish', async () => {
  const [there, back] = [new PassThrough(), new PassThrough()];
  const hub = new Link({ input: back, output: there, side: 'dialer', lost: (cause) => new Error(cause) });
  const piece = Buffer.alloc(64 * 1024);
  const downloads = Array.from({ length: 20 }, () => hub.open('download', {}));
  for (const { exchange } of downloads) {
    for (let count = 0; count < 16; count++) exchange.stream.write(piece);
    exchange.stream.end();
  }
  const call = hub.call('call', {});
  await new Promise(setImmediate);
  // Of 20 MiB, all of which has credit.
  expect(there.writableLength).toBeLessThan(2 * 1024 * 1024);

  const order = [];
  const serve = async (method, _params, { stream }) => {
    const size = method === 'download' ? (await text(stream)).length : 0;
    order.push(method);
    return size;
  };
  new Link({ input: there, output: back, side: 'listener', serve, lost: (cause) => new Error(cause) });
  await call;
  expect(await Promise.all(downloads.map(({ result }) => result))).toEqual(Array(20).fill(1024 * 1024));
  expect(order[0]).toBe('call');
});
