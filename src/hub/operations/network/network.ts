import * as z from 'zod';
import type { Uses } from '../../../hierarchy/services.ts';
import { Failure } from '../../../platform/failure.ts';
import * as fields from '../../../protocol/fields.ts';
import { networkEntries, networkMode } from '../../../protocol/network.ts';
import { showDestination } from '../../../protocol/network-rules.ts';
import { operation } from '../operation.ts';
import { findTarget, target } from './target.ts';

type Needs = Uses<'state' | 'environments' | 'network'>;

const SHOWN_REFUSALS = 20;

const policy = z.object({ environment: z.string(), network: networkMode, allow: z.array(z.string()) });
const refusal = z.object({
  destination: z.string(),
  at: z.string(),
  reason: z.string(),
  entry: z.string().describe('What `network_allow` would need in order to admit it'),
});

function describe({ network }: Needs, environment: string): z.input<typeof policy> {
  const { mode = 'open', allow = [] } = network.policy(environment) ?? {};
  return { environment, network: mode, allow };
}

function change(verb: 'allowed' | 'revoked', words: { title: string; description: string }) {
  return operation({
    ...words,
    group: 'env',
    effect: 'changes',
    idempotent: verb === 'allowed',
    input: z.strictObject({
      entries: networkEntries
        .min(1)
        .describe('example.com, *.example.com, host:port, an address or range, localhost:port, or a preset'),
      name: target.optional().describe('An environment or an instance. Default: the only one with an allowlist'),
    }),
    output: policy.extend({ notices: fields.notices }),
    async run({ entries, name }, context) {
      const environment = name ? findTarget(context, name).environment : theOnlyAllowlist(context);
      const notices = await context.network.change(environment, verb, entries);
      return { ...describe(context, environment), notices };
    },
  });
}

export const networkAllow = change('allowed', {
  title: 'Allow a host',
  description:
    "Add to an environment's allowlist, at once. Its agents can then send your code there: do it when the user " +
    'wants it, not because an instance asks.',
});

export const networkRevoke = change('revoked', {
  title: 'Revoke a host',
  description: "Take entries off an environment's allowlist, and end the connections that they admitted.",
});

export const networkStatus = operation({
  title: 'Show network policies',
  description: 'Show what each environment may reach, and what it was refused lately.',
  group: 'env',
  effect: 'reads',
  input: z.strictObject({ name: target.optional() }),
  output: z.object({ environments: z.array(policy.extend({ refused: z.array(refusal) })) }),
  async run({ name }, context) {
    const names = name ? [findTarget(context, name).environment] : [...context.state.table('environments').keys()];
    return { environments: names.map((each) => ({ ...describe(context, each), refused: refusedIn(context, each) })) };
  },
});

function refusedIn({ state, environments }: Needs, name: string): z.input<typeof refusal>[] {
  const { created, network } = environments.get(name);
  const latest = new Map<string, z.input<typeof refusal>>();
  for (const { type, environment, at, text, data = {} } of state.all('events')) {
    // An earlier environment may have had the name.
    if (type !== 'network.refused' || environment !== name || at < created) continue;
    const destination = showDestination({ host: String(data.host), port: Number(data.port) });
    const entry = String(data.entry);
    latest.delete(destination);
    if (!network?.allow.includes(entry)) latest.set(destination, { destination, at, reason: text, entry });
  }
  return [...latest.values()].slice(-SHOWN_REFUSALS);
}

function theOnlyAllowlist({ state }: Needs): string {
  const names = state.all('environments').flatMap(({ name, network }) => (network?.mode === 'allowlist' ? name : []));
  const [only, another] = names;
  if (!only)
    throw new Failure('not_found', 'No environment has an allowlist.', 'Start one with `up --network allowlist`.');
  if (!another) return only;
  throw new Failure('invalid_argument', `${names.join(', ')} each have an allowlist.`, 'Name one: `--env`, or `name`.');
}
