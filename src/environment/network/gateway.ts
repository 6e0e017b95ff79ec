import { timingSafeEqual } from 'node:crypto';
import { Agent, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { baseUrl, customHeaders, isModelCall } from '../../claude/model-access.ts';
import { HEADER_SECRETS, loopbackModel, type Variables } from '../../claude/variables.ts';
import { type Destination, destinationOf } from '../../protocol/network-rules.ts';
import { causeOf, dial, resolveHost, secure } from './dial.ts';
import { type HostProxy, proxyFor } from './host-proxy.ts';
import { onwardHeaders, passOn, serveHttp } from './http-stream.ts';

export interface ModelAccess {
  /** The hierarchy's real credentials. Read for each request, so that new ones serve at once. */
  variables(): Variables;
  /** What its instances hold in place of a variable. */
  standIn(name: string): string;
  proxy: HostProxy;
  /** Whether a port on the host's loopback is forwarded into the environment that asks. */
  isForwardedIn(port: number): boolean;
}

/** The model's API for one connection from an environment. The request names no host: the operator has. */
export async function serveGateway(stream: Duplex, access: ModelAccess, signal: AbortSignal): Promise<void> {
  const agents = new Map<string, Agent>();
  await serveHttp(stream, {
    async request(request, response) {
      const { method = '', url: path = '' } = request;
      const variables = access.variables();
      const credentials = realHeaders(request.headers, variables, access.standIn);
      if (!credentials) return fail(response, 401, 'authentication_error', "This is not the hierarchy's token.");
      if (!isModelCall(method, path)) {
        return fail(response, 403, 'permission_error', 'The key is added only to calls for messages and models.');
      }
      const base = URL.parse(baseUrl(variables));
      const destination = base && /^https?:$/.test(base.protocol) && destinationOf(base);
      if (!destination) return fail(response, 400, 'invalid_request_error', 'ANTHROPIC_BASE_URL is not an HTTP URL.');
      if (loopbackModel(variables) && access.isForwardedIn(destination.port)) {
        const cause = `${base.host} is forwarded into this container, so the key would go there. See \`tmux-claude forward\`.`;
        return fail(response, 403, 'permission_error', cause);
      }

      const agent = agents.get(base.origin) ?? agentFor(base, destination, access.proxy, signal);
      agents.set(base.origin, agent);
      const { 'x-api-key': _key, authorization: _bearer, ...rest } = onwardHeaders(request);
      const headers = { ...rest, ...credentials, ...customHeaders(variables), host: base.host };
      await passOn(request, response, { agent, headers, path: base.pathname.replace(/\/$/, '') + path }).catch(
        (error) => fail(response, 502, 'api_error', `${base.host} cannot be reached from the host: ${causeOf(error)}.`),
      );
    },
  });
  for (const agent of agents.values()) agent.destroy();
}

/** The credential headers, with each stand-in swapped for its secret. Undefined if none holds a stand-in. */
export function realHeaders(headers: IncomingHttpHeaders, variables: Variables, standIn: (name: string) => string) {
  const swapped = Object.entries({ 'x-api-key': '', authorization: 'Bearer ' }).flatMap(([header, prefix]) => {
    const name = HEADER_SECRETS.find((each) => variables[each] && isSame(headers[header], prefix + standIn(each)));
    return name ? [[header, prefix + variables[name]] as const] : [];
  });
  return swapped.length > 0 ? Object.fromEntries(swapped) : undefined;
}

/** It keeps its connection between requests, which saves a handshake on every turn. */
function agentFor(base: URL, destination: Destination, hostProxy: HostProxy, signal: AbortSignal): Agent {
  const scheme = base.protocol === 'https:' ? 'https' : 'http';
  const open = async () => {
    const proxy = proxyFor(hostProxy, scheme, destination);
    const plain = await dial(
      { destination, proxy, addresses: proxy ? [] : await resolveHost(destination.host) },
      signal,
    );
    const socket = scheme === 'https' ? await secure(plain, destination) : plain;
    // Half open, it would stay in the pool after the server has closed it.
    socket.allowHalfOpen = false;
    return socket;
  };
  return Object.assign(new Agent({ keepAlive: true }), {
    createConnection(_options: unknown, done: (error: Error | null, socket?: Duplex) => void) {
      open().then((socket) => done(null, socket), done);
    },
  });
}

function isSame(given: string | string[] | undefined, wanted: string): boolean {
  const [one, other] = [Buffer.from(String(given)), Buffer.from(wanted)];
  return one.length === other.length && timingSafeEqual(one, other);
}

/** In the API's own shape, so that Claude Code shows it. */
function fail(response: ServerResponse, status: number, type: string, message: string): void {
  response.writeHead(status, { 'content-type': 'application/json', connection: 'close' });
  response.end(JSON.stringify({ type: 'error', error: { type, message: `tmux-claude: ${message}` } }));
}
