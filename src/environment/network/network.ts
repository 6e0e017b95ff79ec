import { withStandIns } from '../../claude/model-access.ts';
import type { Variables } from '../../claude/variables.ts';
import { egressPortsOf, type NetworkPolicy } from '../../protocol/network.ts';
import type { Home } from '../../state/settings/home.ts';
import { recordEvent } from '../../state/store/history.ts';
import type { HierarchyRecord } from '../../state/store/records.ts';
import type { State } from '../../state/store/state.ts';
import type { Environments } from '../environments.ts';
import { exposedCredential } from './describe-credential.ts';
import { Egress } from './egress.ts';
import { readHostProxy } from './host-proxy.ts';
import { LinkSecrets } from './link-secrets.ts';
import { describePolicy, noAllowlist, withEntries, withoutEntries } from './policy.ts';

/** The policies of environments that have no network of their own. */
export class Network {
  readonly egress: Egress;
  readonly #secrets: LinkSecrets;

  constructor(
    private readonly state: State,
    private readonly environments: Environments,
    home: Home,
    credentialsOf: (hierarchyId: string) => Variables,
  ) {
    this.#secrets = new LinkSecrets(home, state);
    this.egress = new Egress({ state, secrets: this.#secrets, credentialsOf });
  }

  policy(environment: string): NetworkPolicy | undefined {
    return this.state.get('environments', environment)?.network;
  }

  /** A client is about to use the environment, whose traffic follows that client's proxy from now on. Gives notices. */
  prepareForClient(environment: string, client: Variables, credential?: Variables): string[] {
    const policy = this.policy(environment);
    if (!policy) return [];
    this.#secrets.keepProxy(environment, readHostProxy(client));
    if (!credential) return [describePolicy(policy)];
    const exposed = exposedCredential(credential);
    return exposed
      ? [describePolicy(policy), exposed]
      : [`${describePolicy(policy)} The credential stays on this machine.`];
  }

  /** What instances get of a hierarchy's credentials. */
  variablesFor({ id, environment }: HierarchyRecord, variables: Variables): Variables {
    if (!this.policy(environment)) return variables;
    return withStandIns(variables, (name) => this.#secrets.standIn(environment, id, name));
  }

  /** In force when it resolves. Gives notices. */
  async change(environment: string, verb: 'allowed' | 'revoked', entries: string[]): Promise<string[]> {
    const { state, environments } = this;
    await state.change((draft) => {
      const before = environments.get(environment).network;
      if (before?.mode !== 'allowlist') throw noAllowlist(environment, before?.mode ?? 'open');
      const allow = (verb === 'allowed' ? withEntries : withoutEntries)(before.allow, entries);
      if (String(allow) === String(before.allow)) return;
      draft.patch('environments', environment, { network: { ...before, allow } });
      const text = `The operator ${verb} ${entries.join(', ')} in ${environment}`;
      recordEvent(draft, { type: `network.${verb}`, text, environment, data: { entries: entries.join(' ') } });
    });
    this.egress.enforce(environment);
    // One that is away is told when its link is up again.
    const relay = await environments.relay(environment).catch(() => undefined);
    const policy = this.policy(environment);
    const taken = policy && (await relay?.call('openExits', egressPortsOf(policy)));
    return (taken ?? []).map(
      (port) => `Port ${port} is in use inside ${environment}, so only the proxy leads to yours.`,
    );
  }
}
