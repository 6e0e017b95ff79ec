import * as z from 'zod';
import { environmentStatuses } from '../../../environment/connection.ts';
import type { Uses } from '../../../hierarchy/services.ts';
import { environmentKinds } from '../../../protocol/vocabulary.ts';
import { operation } from '../operation.ts';

export const environment = z.object({
  name: z.string(),
  kind: z.enum(environmentKinds),
  status: z.enum(environmentStatuses),
  image: z.string().optional(),
  destination: z.string().optional().describe('Of an SSH host; for a container on a VM or SSH host, the name of that'),
  ephemeral: z.boolean().describe('Removed with its last hierarchy'),
  hierarchies: z.array(z.string()),
  created: z.string(),
});

export function describeEnvironment(
  { environments, state }: Uses<'state' | 'environments'>,
  name: string,
): z.input<typeof environment> {
  const { kind, image, address, ephemeral, created, stopped, stopping } = environments.get(name);
  const hierarchies = [
    ...new Set(
      [...state.all('hierarchies'), ...state.all('delegations')].flatMap((hierarchy) =>
        [name, ...environments.guests(name)].includes(hierarchy.environment) ? hierarchy.id : [],
      ),
    ),
  ];
  const { destination = address.machine } = address;
  // Until its stop is confirmed, that it runs is the last that is known.
  const status = stopped && stopping ? 'running' : environments.status(name);
  return { name, kind, status, image, destination, ephemeral, hierarchies, created };
}

export const envList = operation({
  title: 'List environments',
  description: 'List the environments that hierarchies run in.',
  group: 'env',
  effect: 'reads',
  input: z.strictObject({}),
  output: z.object({ environments: z.array(environment) }),
  async run(_input, context) {
    return { environments: context.state.all('environments').map(({ name }) => describeEnvironment(context, name)) };
  },
});
