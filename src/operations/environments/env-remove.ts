import { z } from 'zod';
import * as fields from '../../contract/fields.ts';
import { type Terminated, terminate } from '../../hierarchy/terminate.ts';
import { ended, force } from '../instances/terminate.ts';
import { operation } from '../operation.ts';
import { describeEnvironment } from './env-list.ts';

export const envRemove = operation({
  title: 'Remove an environment',
  description: 'Save the work of its hierarchies to the host, end them, and remove the environment.',
  group: 'env',
  callers: 'operator',
  effect: 'destroys',
  input: z.strictObject({ name: fields.name, force }),
  output: ended,
  async run({ name, force }, context) {
    const { roster, environments, state } = context;
    const results: Terminated[] = [];
    const nextHierarchy = () => state.get('environments', name) && describeEnvironment(context, name).hierarchies[0];
    environments.get(name);
    for (let id = nextHierarchy(); id; id = nextHierarchy()) {
      const hierarchyId = id;
      results.push(await terminate(context, hierarchyId, () => roster.members(hierarchyId), force));
    }
    const leftovers = state.get('environments', name) ? await environments.destroy(name, force) : [];
    return {
      success: true as const,
      terminated: results.flatMap(({ terminated }) => terminated),
      notices: [...results.flatMap(({ notices }) => notices), ...leftovers],
    };
  },
});
