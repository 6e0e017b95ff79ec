import { z } from 'zod';
import { Failure } from '../../contract/failure.ts';
import * as fields from '../../contract/fields.ts';
import { plainKinds } from '../../contract/vocabulary.ts';
import { loadSettings } from '../../settings/settings.ts';
import { operation } from '../operation.ts';
import { describeEnvironment, environment } from './env-list.ts';

export const envCreate = operation({
  title: 'Create an environment',
  description:
    'Create a named environment that outlasts its hierarchies. `spawn` needs none: it makes a container by itself.',
  group: 'env',
  callers: 'operator',
  effect: 'changes',
  input: z.strictObject({
    name: fields.name,
    kind: z.enum(plainKinds).default('docker'),
    image: fields.word.optional().describe('Any image with node, tmux, git and claude'),
  }),
  output: environment.extend({ notices: fields.notices }),
  async run({ name, kind, image: named }, context) {
    const { environments, home, origin, progress, signal } = context;
    refuseReserved(name);
    const { variables } = origin;
    const { image, resources, imageBuild: imageSources } = await loadSettings({ home, variables });
    const request = { name, kind, variables, resources, imageSources, progress, signal, ephemeral: false };
    const notices = await environments.create({ ...request, image: named ?? (kind === 'docker' ? image : undefined) });
    return { ...describeEnvironment(context, name), notices };
  },
});

export function refuseReserved(name: string): void {
  if (/^(local|docker(-\d+)?)$/.test(name)) {
    throw new Failure('invalid_argument', `The name ${name} is reserved.`, 'Choose another name.');
  }
}
