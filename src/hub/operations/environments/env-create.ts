import * as z from 'zod';
import { readHostProxy } from '../../../environment/network/host-proxy.ts';
import { newPolicy } from '../../../environment/network/policy.ts';
import { capabilitiesOf } from '../../../environment/providers/table.ts';
import * as fields from '../../../protocol/fields.ts';
import { networkArguments } from '../../../protocol/network.ts';
import { plainKinds } from '../../../protocol/vocabulary.ts';
import { loadSettings } from '../../../state/settings/settings.ts';
import { operation } from '../operation.ts';
import { describeEnvironment, environment } from './env-list.ts';
import { refuseReserved } from './refuse-reserved.ts';

export const envCreate = operation({
  title: 'Create an environment',
  description:
    'Create a named environment that outlasts its hierarchies. `spawn` needs none: it makes a container by itself.',
  group: 'env',
  effect: 'changes',
  input: z.strictObject({
    name: fields.name,
    kind: z.enum(plainKinds).default('docker'),
    image: fields.word.optional().describe('Any image with node, tmux, git and claude'),
    ...networkArguments,
  }),
  output: environment.extend({ notices: fields.notices }),
  async run({ name, kind, image: named, ...flags }, context) {
    const { environments, home, origin, progress, signal } = context;
    refuseReserved(name);
    const { variables } = origin;
    const settings = await loadSettings({ home, variables, flags });
    const { image, resources, imageBuild: imageSources } = settings;
    const network = newPolicy(settings, flags);
    // A malformed one must fail the call before the container exists.
    if (network) readHostProxy(variables);
    const request = { name, kind, variables, resources, imageSources, network, progress, signal, ephemeral: false };
    const notices = await environments.create({
      ...request,
      image: named ?? (capabilitiesOf({ kind }).isContainer ? image : undefined),
    });
    notices.push(...context.network.prepareForClient(name, variables));
    return { ...describeEnvironment(context, name), notices };
  },
});
