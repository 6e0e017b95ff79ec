import { delegationOf, mirroredInstance } from '../../../hierarchy/delegation.ts';
import type { Uses } from '../../../hierarchy/services.ts';

/** An environment by its name, or an instance by its id, which stands for its working folder there. */
export async function locate(
  { state, roster, environments, projects }: Uses<'state' | 'environments' | 'projects' | 'roster'>,
  target: string,
) {
  const instance = state.get('environments', target) ? undefined : roster.find(target);
  const delegation = state.get('environments', target) ? undefined : delegationOf(state, target);
  const mirrored = delegation && mirroredInstance(delegation, target);
  const name = instance ? roster.hierarchyOf(instance).environment : mirrored ? delegation.environment : target;
  const relay = await environments.relay(name);
  const variables = instance?.place && projects.variables(instance.hierarchyId, instance.place.root);
  return { name, relay, variables, cwd: (instance?.place ?? mirrored)?.projectPath ?? relay.home };
}
