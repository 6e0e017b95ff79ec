import { delegationOf, mirroredInstance } from '../../../hierarchy/delegation.ts';
import { toFailure } from '../../../platform/failure.ts';
import type { Context } from '../operation.ts';

/** Brings an unattended instance's branch up to date if it can. Resolves with notices. */
export async function bringFromDeputy({ state, environments, call }: Context, instanceId: string): Promise<string[]> {
  const before = delegationOf(state, instanceId);
  if (!before) return [];
  const lastKnown = `This is what the host last fetched from ${before.environment}.`;
  const isWhole = !before.isBusy && before.work === before.savedWork;
  if (environments.status(before.environment) !== 'running') return isWhole ? [] : [lastKnown];
  const notices = await call('pull', { instanceId }).then(
    (pulled) => pulled.notices,
    (error) => [`${lastKnown} ${toFailure(error).message}`],
  );
  const instance = mirroredInstance(state.get('delegations', before.id) ?? before, instanceId);
  if (instance?.settled !== false) return notices;
  return [...notices, `${instance.instanceId} is not settled; this is what it has committed so far.`];
}
