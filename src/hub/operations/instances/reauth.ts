import * as z from 'zod';
import { providerSettings } from '../../../claude/variables.ts';
import { replaceCredential } from '../../../hierarchy/recovery/new-credential.ts';
import * as fields from '../../../protocol/fields.ts';
import type { Context } from '../operation.ts';
import { operation } from '../operation.ts';
import { hierarchyOfRoot, rootInput } from './root.ts';

export const reauth = operation({
  title: 'Give a hierarchy a new credential',
  description:
    'Give a running hierarchy the credential that a new one would get from this client. Each instance takes it up ' +
    'between turns, and those that an API error or a limit had stopped go on.',
  effect: 'changes',
  hierarchyFrom: { instanceId: 'instance' },
  input: rootInput,
  output: z.object({
    hierarchyId: z.string(),
    credential: z.string(),
    instances: z.array(z.string()),
    notices: fields.notices,
  }),
  async run({ instanceId }, context) {
    const { credentials, origin } = context;
    const hierarchy = hierarchyOfRoot(context, instanceId);
    const { id, environment } = hierarchy;
    const { label, variables } = await chooseCredential(context, environment);

    // Where the model is reached goes with the credential, so that a new key never goes to an old gateway.
    const old = credentials.of(id);
    const replaced = providerSettings(old);
    const kept = Object.fromEntries(Object.entries(old).filter(([name]) => !(name in replaced)));
    const credential = { label, variables: { ...kept, ...providerSettings(variables) } };
    const notices = context.network.prepareForClient(environment, origin.variables, credential.variables);
    return {
      notices,
      hierarchyId: id,
      credential: label,
      instances: await replaceCredential(context, hierarchy, credential),
    };
  },
});

/** As for a new root in this environment. */
export async function chooseCredential({ environments, credentials, origin }: Context, environment: string) {
  const { isHost, isDisposable } = environments.capabilities(environment);
  const hasLoginThere =
    !isHost && !isDisposable && (await (await environments.relay(environment)).call('hasOwnLogin', {}));
  const supplied = await environments.prepareForClient(
    environments.get(environment).address.machine ?? environment,
    origin,
  );
  return supplied
    ? credentials.suppliedBy(origin.variables, supplied)
    : credentials.choose(origin.variables, isHost, hasLoginThere);
}
