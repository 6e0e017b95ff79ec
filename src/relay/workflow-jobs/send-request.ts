import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { type IncomingMessage, request as plainRequest } from 'node:http';
import { type RequestOptions, request as secureRequest } from 'node:https';
import { isIP, type Socket } from 'node:net';
import { connect, createSecureContext, type SecureContext } from 'node:tls';
import type { Destination } from '../../protocol/network-rules.ts';
import { isExcepted, proxyAuthorization } from '../../protocol/proxy-settings.ts';
import { AUTHORITIES } from '../../protocol/vocabulary.ts';

interface Hop {
  url: URL;
  method: string;
  headers: Record<string, string>;
  body: Buffer | undefined;
  variables: Record<string, string>;
}

/** One request, through the proxy that the variables name. Node's `fetch` knows of none. */
export async function sendRequest(hop: Hop, signal: AbortSignal): Promise<IncomingMessage> {
  const { url, method, body } = hop;
  const headers = { 'user-agent': 'tmux-claude', ...hop.headers, ...(body && { 'content-length': body.length }) };
  const trust = { secureContext: await trustFor(hop.variables) };
  const options = { method, headers, signal, ...trust };
  const proxy = proxyFor(hop);
  const open = async () => {
    if (!proxy) return requestFor(url)(url, { ...options, agent: false });
    if (url.protocol === 'http:') {
      const forwarded = { ...headers, host: url.host, ...proxyAuthorization(proxy) };
      return requestFor(proxy)(proxy.origin, { ...options, path: url.href, headers: forwarded, agent: false });
    }
    const socket = await tunnel(proxy, url, { signal, ...trust });
    const { host } = destinationOf(url);
    const createConnection = () => connect({ socket, host, ...trust, servername: isIP(host) ? undefined : host });
    return secureRequest(url, { ...options, headers: { host: url.host, ...headers }, createConnection });
  };
  const sent = await open();
  // After the response has begun, an error reaches its reader.
  const [response] = await once(sent.on('error', () => {}).end(body), 'response');
  return response;
}

let lastTrust: { authorities: string; secureContext: SecureContext } | undefined;

/** In a container this process has not read the extra authorities as it started. Like Node, it skips a bad file. */
async function trustFor(variables: Hop['variables']): Promise<SecureContext | undefined> {
  const authorities = await readFile(variables[AUTHORITIES] ?? '', 'utf8').catch(() => '');
  if (!authorities) return undefined;
  if (lastTrust?.authorities !== authorities) {
    // The option `ca` would replace the default ones, which may be the system's.
    const secureContext = createSecureContext();
    secureContext.context.addCACert(authorities);
    lastTrust = { authorities, secureContext };
  }
  return lastTrust.secureContext;
}

function requestFor({ protocol }: URL) {
  return protocol === 'https:' ? secureRequest : plainRequest;
}

function proxyFor({ url, variables }: Hop): URL | undefined {
  const setting = (name: string) => variables[name] ?? variables[name.toUpperCase()] ?? '';
  const proxy = setting(`${url.protocol.slice(0, -1)}_proxy`);
  const isExempt = isExcepted(setting('no_proxy'), destinationOf(url));
  return proxy && !isExempt ? new URL(proxy.includes('://') ? proxy : `http://${proxy}`) : undefined;
}

function destinationOf({ protocol, hostname, port }: URL): Destination {
  return { host: hostname.replace(/[[\]]/g, ''), port: Number(port) || (protocol === 'https:' ? 443 : 80) };
}

async function tunnel(proxy: URL, url: URL, given: RequestOptions): Promise<Socket> {
  const path = `${url.hostname}:${url.port || 443}`;
  const options = {
    ...given,
    method: 'CONNECT',
    path,
    headers: { host: path, ...proxyAuthorization(proxy) },
    agent: false,
  };
  const [response, socket] = await once(requestFor(proxy)(proxy.origin, options).end(), 'connect');
  if (response.statusCode === 200) return socket;
  socket.destroy();
  throw new Error(`the proxy answered ${response.statusCode} ${response.statusMessage}`);
}
