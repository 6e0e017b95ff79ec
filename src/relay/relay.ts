import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { Failure } from '../platform/failure.ts';
import { isObject } from '../platform/json.ts';
import { PROTOCOL_VERSION } from '../protocol/link/frames.ts';
import { Link, type Serve } from '../protocol/link/link.ts';
import { listenPrivately } from '../protocol/link/socket.ts';
import type { RelayReply, RelayRequests } from '../protocol/relay.ts';
import { DiskWatch } from './disk-watch.ts';
import { serveInstances } from './http.ts';
import { Agents } from './instances/agents.ts';
import { prepareShell } from './instances/shell-setup.ts';
import { Journal } from './journal.ts';
import { McpEndpoint } from './mcp-endpoint.ts';
import { relayMethods } from './methods.ts';
import { Ports } from './ports.ts';
import { Tunnels } from './tunnels.ts';
import { Uplink } from './uplink.ts';

export interface RelayIdentity {
  folder: string;
  file: string;
  bundle: string;
  /** How long a relay that is already there may stay silent before it is replaced. */
  patienceMs: number;
}

const lost = (cause: string) => new Failure('unreachable', `The link to the hub ended: ${cause}.`, 'Try again.');

/** Starts the relay's servers. Resolves with the function that serves one link from the hub. */
export async function startRelay({ folder, file, bundle }: RelayIdentity) {
  const shellSetup = prepareShell(folder, file);
  const uplink = new Uplink();
  const journal = new Journal(join(folder, 'journal.jsonl'), uplink);
  const ports = new Ports(folder);
  const tunnels = new Tunnels(ports, uplink);

  // Closing an idle connection could race with a hook that is being sent on it, and a hook is never sent twice.
  const http = createHttpServer({ keepAliveTimeout: 0, requestTimeout: 0 });
  const agents = new Agents(folder, `http://127.0.0.1:${await ports.listen('http', http)}`, journal);
  const disks = new DiskWatch(() => [folder, shellSetup.home, tmpdir(), ...agents.foldersOutside(folder)]);
  let exitsWithLink = false;
  const exitWithLink = () => {
    exitsWithLink = true;
  };
  const methods = relayMethods({ agents, journal, disks, tunnels, shellSetup, exitWithLink });
  await tunnels.reopen();
  await listenForCalls(shellSetup.callSocket, uplink);

  // Not before the hub has said where its journal stands: adopting an instance adds events.
  let adopted: Promise<void> | undefined;
  const mcp = new McpEndpoint(uplink);
  // The next relay sends this. Being handled, it comes between two steps and never in the middle of one.
  process.on('SIGTERM', () => {
    mcp.giveUp();
    setImmediate(() => process.exit(0));
  });
  const route = serveInstances(agents, mcp);
  const held: Parameters<typeof route>[] = [];
  http.on('request', (...exchange) => (adopted ? route(...exchange) : held.push(exchange)));
  const hello = async (link: Link, request: RelayRequests['hello']): Promise<RelayReply<'hello'>> => {
    journal.continueAfter(request.journal);
    uplink.adopt(link);
    adopted ??= agents.adopt();
    for (const exchange of held.splice(0)) route(...exchange);
    await adopted;
    await Promise.all([disks.greet(link), journal.stored()]);
    return { protocol: PROTOCOL_VERSION, bundle, home: shellSetup.home, isRoot: process.getuid?.() === 0 };
  };

  return (input: Readable, output: Writable): void => {
    const serve: Serve = async (method, params, exchange) => {
      if (method === 'hello') return hello(link, params as RelayRequests['hello']);
      // The hub is trusted, and runs the same build.
      return methods[method as keyof typeof methods](params as never, exchange);
    };
    const link: Link = new Link({ input, output, side: 'listener', serve, lost });
    void link.closed.then(() => exitsWithLink && process.exit(0));
  };
}

/** The socket for `tmux-claude` commands inside the environment. It passes their calls on; the hub checks them. */
function listenForCalls(path: string, uplink: Uplink): Promise<void> {
  const serve: Serve = async (method, params, exchange) => {
    if ((method !== 'operation' && method !== 'tools') || !isObject(params)) {
      throw new Failure('forbidden', 'Only the operator can do that.', 'Run the command on the host.');
    }
    return uplink.call(method, params, { signal: exchange.signal, onNote: (note) => exchange.note(note) });
  };
  const server = createServer((socket) => new Link({ input: socket, output: socket, side: 'listener', serve, lost }));
  return listenPrivately(server, path);
}
