import { toFailure } from '../contract/failure.ts';
import type { Services } from '../hierarchy/services.ts';
import { recordEvent } from '../store/history.ts';
import type { Deputy } from './deputy.ts';

/** Whether a VM has stopped by itself with things on it that the host has not seen. */
export function awaitsCollection({ state, environments }: Services, { environment, delegations }: Deputy): boolean {
  const record = state.get('environments', environment);
  if (record?.kind !== 'gcp' || record.stopped || environments.reach(environment) !== 'stopped') return false;
  return delegations.some(({ isBusy, work, savedWork }) => isBusy || work !== savedWork);
}

/** Starts the VM, fetches events and work, and stops it again, unless the operator has begun to use it meanwhile, or the cloud had taken it away in mid-work. */
export async function collect(services: Services, deputy: Deputy): Promise<void> {
  const { state, environments } = services;
  const { environment } = deputy;
  const [{ inTurn }, { Vm }] = await Promise.all([
    import('../environment/gcp/turns.ts'),
    import('../environment/gcp/vm.ts'),
  ]);
  const tell = (type: string, text: string) => state.change((draft) => recordEvent(draft, { type, text, environment }));
  const demand = () => deputy.uses + state.all('hierarchies').filter((each) => each.environment === environment).length;
  const before = demand();
  const { address } = environments.get(environment);

  await inTurn(Vm.at(address), async () => {
    const provider = await environments.provider(environment);
    // An earlier command may have started it, or stopped it on purpose.
    if (!awaitsCollection(services, deputy) || (await provider.status(address)) !== 'stopped') return;
    const wasKilled = await provider.wasKilled?.(address);
    await tell(
      'deputy.collecting',
      `${environment} has stopped by itself, and is started to fetch what happened there.`,
    );
    try {
      await environments.start(environment);
      for (const { id } of deputy.delegations) await deputy.save(id);
    } catch (error) {
      await tell('deputy.collection_failed', `Nothing came from ${environment}. ${toFailure(error).advice}`);
    }
    if (wasKilled && deputy.delegations.some(({ isBusy }) => isBusy)) return;
    if (demand() > before || deputy.outbox.pending.length > 0) return;
    await rest(services, environment);
  });
}

/** Stops a VM, and leaves it as one that has stopped by itself: a message starts it again. */
export async function rest({ state, environments }: Services, environment: string): Promise<void> {
  await environments.stop(environment);
  await state.change((draft) => draft.patch('environments', environment, { stopped: false }));
  await environments.relay(environment).catch(() => {});
}
