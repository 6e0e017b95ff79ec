import { networkInterfaces } from 'node:os';
import type { Duplex } from 'node:stream';
import { modelUrls } from '../../claude/model-access.ts';
import type { Variables } from '../../claude/variables.ts';
import { Failure } from '../../platform/failure.ts';
import { log } from '../../platform/log.ts';
import { joinSocket } from '../../protocol/link/carry.ts';
import type { NetworkPolicy } from '../../protocol/network.ts';
import { type Destination, destinationOf, rulesOf, showDestination } from '../../protocol/network-rules.ts';
import { recordEvent } from '../../state/store/history.ts';
import type { State } from '../../state/store/state.ts';
import { type Admission, type Refusal, refusalByAddress, refusalByName } from './admission.ts';
import { dial, type Route, resolveHost } from './dial.ts';
import { serveGateway } from './gateway.ts';
import { proxyFor } from './host-proxy.ts';
import { MAX_PIPELINED } from './http-stream.ts';
import type { LinkSecrets } from './link-secrets.ts';
import { type Admit, Refused, serveProxy } from './proxy.ts';
import { RefusalQuota, WINDOW_MS } from './refusals.ts';

export interface EgressParts {
  state: State;
  secrets: LinkSecrets;
  credentialsOf(hierarchyId: string): Variables;
}

interface Connection {
  environment: string;
  /** The model has a share of its own, so that downloads cannot starve it. */
  purpose: 'model' | 'other';
  stream: Duplex;
  /** Where it went last, oldest first. It may be using several: a tunnel and its TLS name, or pipelined requests. */
  routes?: Route[];
}

const MAX_CONNECTIONS = 512;

/** The hub's end of every connection that leaves a confined environment. */
export class Egress {
  readonly #connections = new Set<Connection>();
  /** By policy, so that a change starts afresh and nothing outlives its environment. */
  readonly #quotas = new WeakMap<NetworkPolicy, RefusalQuota>();

  constructor(private readonly parts: EgressParts) {}

  proxy(environment: string, stream: Duplex): Promise<void> {
    return this.#serve({ environment, stream, purpose: 'other' }, (admit, signal) => serveProxy(stream, admit, signal));
  }

  hostPort(environment: string, port: number, stream: Duplex): Promise<void> {
    return this.#serve({ environment, stream, purpose: 'other' }, async (admit, signal) =>
      joinSocket(stream, await dial(await admit({ host: 'localhost', port }, 'https'), signal)),
    );
  }

  async model(environment: string, hierarchyId: string, stream: Duplex): Promise<void> {
    const { state, secrets, credentialsOf } = this.parts;
    if (state.get('hierarchies', hierarchyId)?.environment !== environment) {
      throw new Failure('forbidden', `${hierarchyId} does not run in ${environment}.`, 'Use its own link.');
    }
    const access = {
      variables: () => credentialsOf(hierarchyId),
      standIn: (name: string) => secrets.standIn(environment, hierarchyId, name),
      proxy: secrets.proxy(environment),
      isForwardedIn: (port: number) =>
        state.all('forwards').some((each) => each.environment === environment && each.localPort === port),
    };
    await this.#serve({ environment, stream, purpose: 'model' }, (_admit, signal) =>
      serveGateway(stream, access, signal),
    );
  }

  /** Ends the connections that the policy no longer admits. */
  enforce(name: string): void {
    const admission = this.#admission(name);
    const isRefused = ({ destination, addresses }: Route) =>
      refusalByName(admission, destination) ?? refusalByAddress(admission, destination, addresses);
    for (const { environment, stream, routes } of this.#connections) {
      if (environment === name && routes?.some(isRefused)) stream.destroy();
    }
  }

  async #serve(connection: Connection, work: (admit: Admit, signal: AbortSignal) => Promise<void>): Promise<void> {
    const { environment, purpose, stream } = connection;
    this.#policy(environment);
    const alike = [...this.#connections].filter((each) => each.environment === environment && each.purpose === purpose);
    if (alike.length >= MAX_CONNECTIONS) {
      throw new Failure('limit_reached', `${environment} has ${MAX_CONNECTIONS} connections open.`, 'Close some.');
    }
    const ended = new AbortController();
    const closed = new Promise<void>((resolve) => stream.on('close', resolve));
    this.#connections.add(connection);
    try {
      const working = work((destination, scheme) => this.#admit(connection, destination, scheme), ended.signal);
      // A stream that ends in order closes while its last bytes are still on their way to the socket.
      await Promise.race([
        working,
        closed.then(() => (stream.readableEnded && stream.writableFinished ? working : undefined)),
      ]);
    } finally {
      this.#connections.delete(connection);
      ended.abort();
    }
  }

  async #admit(connection: Connection, destination: Destination, scheme: 'http' | 'https'): Promise<Route> {
    const { environment } = connection;
    const unlisted = refusalByName(this.#admission(environment), destination);
    if (unlisted) throw await this.#refuse(environment, destination, unlisted);
    const addresses = await resolveHost(destination.host);
    // The policy may have changed during the lookup.
    const admission = this.#admission(environment);
    const refusal = refusalByName(admission, destination) ?? refusalByAddress(admission, destination, addresses);
    if (refusal) throw await this.#refuse(environment, destination, refusal);
    const proxy = proxyFor(this.parts.secrets.proxy(environment), scheme, destination);
    const route = { destination, addresses, proxy };
    connection.routes = [...(connection.routes ?? []), route].slice(-MAX_PIPELINED);
    return route;
  }

  async #refuse(environment: string, destination: Destination, { reason, why, entry }: Refusal): Promise<Refused> {
    const { state } = this.parts;
    const policy = this.#policy(environment);
    const shown = showDestination(destination);
    const quota = this.#quotas.get(policy) ?? new RefusalQuota();
    this.#quotas.set(policy, quota);
    const cause = policy.mode === 'none' ? `${shown} is refused: the network is none` : `${shown} ${why}`;
    const verdict = quota.take(shown, Date.now());
    if (verdict !== 'drop') {
      const [only, another] = this.#hierarchies(environment);
      const place = { environment, hierarchyId: another ? undefined : only };
      const refused = { type: 'network.refused', text: cause, data: { ...destination, reason, entry } };
      const text = `Further refusals in ${environment} go unrecorded for up to ${WINDOW_MS / 60_000} minutes`;
      await state
        .change((draft) =>
          recordEvent(draft, { ...place, ...(verdict === 'tell' ? refused : { type: 'network.muted', text }) }),
        )
        .catch((error) => log('A refusal could not be stored', error));
    }
    const next =
      policy.mode === 'none' ? '' : ` The operator can run: tmux-claude network allow ${entry} --env ${environment}`;
    return new Refused(`${cause}.${next}`);
  }

  #admission(environment: string): Admission {
    const urls = this.#hierarchies(environment).flatMap((id) => {
      try {
        return modelUrls(this.parts.credentialsOf(id));
      } catch {
        // A hierarchy that is just being made has no credential yet.
        return [];
      }
    });
    return {
      rules: rulesOf(this.#policy(environment).allow),
      models: urls.flatMap((url) => (URL.canParse(url) && destinationOf(new URL(url))) || []),
      own: Object.values(networkInterfaces()).flatMap((list = []) => list.map(({ address }) => address)),
    };
  }

  #hierarchies(name: string): string[] {
    return this.parts.state.all('hierarchies').flatMap(({ id, environment }) => (environment === name ? id : []));
  }

  #policy(environment: string): NetworkPolicy {
    const policy = this.parts.state.get('environments', environment)?.network;
    if (policy) return policy;
    throw new Failure('forbidden', `${environment} has a network of its own.`, 'Use that.');
  }
}
