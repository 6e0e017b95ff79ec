import * as z from 'zod';
import { type Terminated, terminate } from '../../../hierarchy/lifecycle/terminate.ts';
import { Failure } from '../../../platform/failure.ts';
import * as fields from '../../../protocol/fields.ts';
import { ended, force } from '../instances/terminate.ts';
import { type HubParts, operation } from '../operation.ts';
import { describeEnvironment } from './env-list.ts';

export const envRemove = operation({
  title: 'Remove an environment',
  description: 'Save the work of its hierarchies to the host, end them, and remove the environment.',
  group: 'env',
  effect: 'destroys',
  input: z.strictObject({ name: fields.name, force }),
  output: ended,
  async run({ name, force }, context) {
    const { environments, state } = context;
    if (environments.capabilities(name).isVm) {
      throw new Failure('invalid_argument', `${name} is a VM.`, `Run \`tmux-claude vm terminate ${name}\`.`);
    }
    const { terminated, notices } = await endHierarchies(context, name, force);
    const leftovers = state.get('environments', name) ? await environments.destroy(name, force) : [];
    return { success: true as const, terminated, notices: [...notices, ...leftovers] };
  },
});

export async function endHierarchies(services: HubParts, name: string, force: boolean): Promise<Terminated> {
  const { roster, state } = services;
  const results: Terminated[] = [];
  const nextHierarchy = () => state.get('environments', name) && describeEnvironment(services, name).hierarchies[0];
  for (let id = nextHierarchy(); id; id = nextHierarchy()) {
    const hierarchyId = id;
    if (state.get('delegations', id)) results.push(await services.call('down', { instanceId: id, force }));
    else results.push(await terminate(services, hierarchyId, () => roster.members(hierarchyId), { force }));
  }
  return {
    terminated: results.flatMap(({ terminated }) => terminated),
    notices: results.flatMap(({ notices }) => notices),
  };
}
