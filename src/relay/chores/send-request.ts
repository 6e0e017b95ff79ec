import { once } from 'node:events';
import { type IncomingMessage, request as plainRequest } from 'node:http';
import { type RequestOptions, request as secureRequest } from 'node:https';
import { isIP, type Socket } from 'node:net';
import { connect, rootCertificates } from 'node:tls';
import type { Destination } from '../../contract/network-rules.ts';
import { isExcepted, proxyAuthorization } from '../../contract/proxy-settings.ts';
import { AUTHORITIES } from '../../contract/vocabulary.ts';
import { readIfPresent } from '../../settings/private-file.ts';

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
  const ca = authoritiesIn(hop.variables);
  const options = { method, headers, signal, ca };
  const proxy = proxyFor(hop);
  const open = async () => {
    if (!proxy) return requestFor(url)(url, { ...options, agent: false });
    if (url.protocol === 'http:') {
      const forwarded = { ...headers, host: url.host, ...proxyAuthorization(proxy) };
      return requestFor(proxy)(proxy.origin, { ...options, path: url.href, headers: forwarded, agent: false });
    }
    const socket = await tunnel(proxy, url, { signal, ca });
    const { host } = destinationOf(url);
    const createConnection = () => connect({ socket, host, ca, servername: isIP(host) ? undefined : host });
    return secureRequest(url, { ...options, headers: { host: url.host, ...headers }, createConnection });
  };
  const sent = await open();
  // After the response has begun, an error reaches its reader.
  const [response] = await once(sent.on('error', () => {}).end(body), 'response');
  return response;
}

/** In a container this process has not read them as it started. */
function authoritiesIn(variables: Hop['variables']): string[] | undefined {
  const extra = readIfPresent(variables[AUTHORITIES] ?? '');
  return extra ? [...rootCertificates, extra] : undefined;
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
