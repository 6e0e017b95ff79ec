import * as z from 'zod';
import { stopEnvironment } from '../../../hierarchy/lifecycle/stop-environment.ts';
import * as fields from '../../../protocol/fields.ts';
import { operation } from '../operation.ts';
import { describeEnvironment, environment } from './env-list.ts';

export const envStop = operation({
  title: 'Stop an environment',
  description:
    'Stop an environment and keep its files. Turns in progress are cut off, and its instances show as paused.',
  group: 'env',
  effect: 'changes',
  idempotent: true,
  input: z.strictObject({ name: fields.name }),
  output: environment.extend({ notices: fields.notices }),
  async run({ name }, context) {
    await context.environments.prepareForClient(name, context.origin);
    const notices = await stopEnvironment(context, name);
    return { ...describeEnvironment(context, name), notices };
  },
});
