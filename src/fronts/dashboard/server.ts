import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { errnoOf, Failure, type FailureCode, messageOf, toFailure } from '../../platform/failure.ts';
import { DASHBOARD_PORT } from '../../protocol/vocabulary.ts';
import { findHome } from '../../state/settings/home.ts';
import { runningHubDialer } from '../client/hub-dialer.ts';
import { Session } from '../client/session.ts';
import { loadAssets } from './assets.ts';
import { Feed } from './feed.ts';
import { metrics } from './metrics.ts';
import { forwardCall } from './routes.ts';
import { requireOwnOrigin, TokenAuth } from './token-auth.ts';

const MAX_PAGES = 50;
const CALL_PATH = '/api/call/';
const STATUSES: Partial<Record<FailureCode, number>> = {
  invalid_argument: 400,
  forbidden: 403,
  not_found: 404,
  internal: 500,
  hub_unavailable: 503,
};
const HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

/** Serves the page on loopback: on `port`, or else on the default one, or else on any. */
export async function startDashboard(variables: NodeJS.ProcessEnv, folder: string, port: number | undefined) {
  const hub = { look: new Session(variables, folder, runningHubDialer), act: new Session(variables, folder) };
  const auth = new TokenAuth(findHome(variables));
  const feed = new Feed(hub.look, folder);
  const serveAsset = loadAssets();

  async function route(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    requireOwnOrigin(request);
    const path = request.url?.split('?')[0] ?? '';
    const wanted = `${request.method} ${path}`;
    if (request.method === 'GET' && serveAsset(path, response)) return;
    const token = wanted === 'POST /api/ticket' && auth.redeem(request);
    if (token) return sendJson(response, 200, { token });
    if (!auth.admits(request)) {
      const next = 'Open the address that `tmux-claude dashboard` printed, or send its token as a bearer token.';
      response.setHeader('www-authenticate', 'Bearer');
      return sendJson(response, 401, new Failure('forbidden', 'The token is missing or wrong.', next));
    }

    if (wanted === 'GET /metrics') {
      const text = await metrics(hub.look);
      return response.writeHead(200, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }).end(text);
    }
    if (wanted === 'GET /api/live') {
      if (feed.readers >= MAX_PAGES) throw new Failure('limit_reached', `${MAX_PAGES} pages are open.`, 'Close one.');
      response.writeHead(200, { 'content-type': 'application/x-ndjson' }).flushHeaders();
      return feed.serve(response);
    }
    if (!wanted.startsWith(`POST ${CALL_PATH}`)) throw new Failure('not_found', 'There is no such page.', 'Go to /.');
    const gone = new AbortController();
    response.once('close', () => gone.abort());
    const { result, isAction } = await forwardCall(hub, path.slice(CALL_PATH.length), request, gone.signal);
    if (isAction) feed.refresh();
    return sendJson(response, 200, result);
  }

  const server = createServer((request, response) => {
    for (const [name, value] of Object.entries(HEADERS)) response.setHeader(name, value);
    route(request, response).catch((error) => {
      const failure = toFailure(error);
      if (response.headersSent) response.destroy();
      else sendJson(response, STATUSES[failure.code] ?? 409, failure);
    });
  });
  const bound = await (port === undefined
    ? listen(server, DASHBOARD_PORT).catch(() => listen(server, 0))
    : listen(server, port));
  const address = `http://127.0.0.1:${bound}/`;
  return {
    url: `${address}#token=${auth.token}`,
    oneTimeUrl: () => `${address}#ticket=${auth.issueTicket()}`,
    async close() {
      server.close().closeAllConnections();
      await Promise.all([hub.look.client.close(), hub.act.client.close()]);
    },
  };
}

function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

async function listen(server: Server, port: number): Promise<number> {
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((error) => {
    const cause = errnoOf(error) === 'EADDRINUSE' ? 'it is in use' : messageOf(error);
    throw new Failure('invalid_argument', `Cannot listen on port ${port}: ${cause}.`, 'Give another with --port.');
  });
  return (server.address() as AddressInfo).port;
}
