import type { IncomingMessage, ServerResponse } from 'node:http';
import { readHook, readWrite } from '../claude/hooks.ts';
import { type JsonObject, parseObject } from '../platform/json.ts';
import { log } from '../platform/log.ts';
import { MAX_PAYLOAD_BYTES } from '../protocol/link/frames.ts';
import type { Agents } from './instances/agents.ts';
import type { McpEndpoint } from './mcp-endpoint.ts';

/** What instances reach on loopback: `/hook` and `/mcp`, each only with an instance's token. */
export function serveInstances(agents: Agents, mcp: McpEndpoint) {
  const route = async (request: IncomingMessage, response: ServerResponse): Promise<number | undefined> => {
    if (request.url !== '/hook' && request.url !== '/mcp') return 404;
    const token = request.headers.authorization?.replace(/^Bearer /, '') ?? '';
    const agent = agents.withToken(token);
    // 401 would send an MCP client looking for an OAuth server.
    if (!agent) return 403;
    if (request.method !== 'POST') return 405;
    const body = await readBody(request);
    if (!body) return 400;
    if (request.url === '/mcp') return agent.monitor.stallClock.during(mcp.serve(token, body, response));

    const write = readWrite(body);
    if (write) agent.work.add(write.path);
    const hook = readHook(body, Date.now());
    if (hook) await agent.hook(hook);
    return 200;
  };
  return (request: IncomingMessage, response: ServerResponse) => {
    route(request, response).then(
      (status) => status && response.writeHead(status).end(),
      (error) => {
        log(`Serving ${request.url}`, error);
        response.destroy();
      },
    );
  };
}

async function readBody(request: IncomingMessage): Promise<JsonObject | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size <= MAX_PAYLOAD_BYTES) chunks.push(chunk);
  }
  return size <= MAX_PAYLOAD_BYTES ? parseObject(Buffer.concat(chunks).toString()) : undefined;
}
