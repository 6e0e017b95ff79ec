import type { Services } from '../../hierarchy/services.ts';

/** An environment by its name, or an instance by its id, which stands for its working folder there. */
export async function locate({ state, roster, environments }: Services, target: string) {
  const instance = state.get('environments', target) ? undefined : roster.find(target);
  const name = instance ? roster.hierarchyOf(instance).environment : target;
  const relay = await environments.relay(name);
  return { name, relay, cwd: instance?.place?.projectPath ?? relay.home };
}
