import { isOpen } from '../../../automation/schedule/describe.ts';
import { mirroredInstance } from '../../../hierarchy/delegation.ts';
import { gaugesOf } from '../../../hierarchy/usage/gauges.ts';
import type { DelegationRecord } from '../../../state/store/delegation-records.ts';
import { stopUntilNeeded } from '../host/fetch-from-stopped.ts';
import { forward, powerOn, type Routed } from './forward.ts';

// The operations that stop or start a deputy's machine, which only the host can do.

/** The VM is stopped if nothing else runs there. */
export async function pause(call: Routed, delegation: DelegationRecord) {
  const { state, environments } = call.context;
  const { id, environment } = delegation;
  const deputy = call.deputies.of(delegation);
  await deputy.fetching;
  if (environments.status(environment) === 'stopped') {
    if (call.input.hold) await state.change((draft) => draft.patch('environments', environment, { stopped: true }));
    const paused = delegation.instances.map(({ instanceId }) => instanceId);
    const notices = [`${environment} is stopped already. ${id} goes on when that is started.`];
    return { success: true, hierarchyId: id, environment, paused, environmentStopped: true, notices };
  }
  const result = await forward(deputy, call);
  const notices = await deputy.save(id);
  // A schedule ends a pause, and only a running deputy can fire one.
  const { copies = [], schedules = [] } = state.get('deputies', environment) ?? {};
  const isNeeded =
    (!call.input.hold && (copies.length > 0 || schedules.some(isOpen))) ||
    deputy.delegations.some(({ instances }) => instances.some(({ activity }) => activity !== 'paused')) ||
    state.all('hierarchies').some((other) => other.environment === environment && !other.paused);
  const environmentStopped = !isNeeded && environments.capabilities(environment).isDisposable;
  if (environmentStopped) await stopUntilNeeded(call.context, deputy);
  return { ...result, environment, environmentStopped, notices };
}

export async function resume(call: Routed, delegation: DelegationRecord) {
  const deputy = call.deputies.of(delegation);
  const wasStopped = await powerOn(call.context, deputy);
  const result = await forward(deputy, call);
  const woken = wasStopped ? deputy.restarted.splice(0).filter((id) => mirroredInstance(delegation, id)) : [];
  return { ...result, resumed: [...woken, ...(result.resumed as string[])] };
}

/** Only a change is worth starting a VM for. */
export async function budget(call: Routed, delegation: DelegationRecord) {
  const { state, environments } = call.context;
  const isQuestion = [call.input.tokens, call.input.usd, call.input.maxTime].every((limit) => limit === undefined);
  if (!isQuestion || environments.status(delegation.environment) !== 'stopped') return resume(call, delegation);
  return { hierarchyId: delegation.id, budget: gaugesOf(state, delegation), resumed: [] };
}

/** A deputy brings its instances back as soon as the host reaches it. */
export async function started(call: Routed) {
  const { environments } = call.context;
  const stopped = call.deputies.active.filter(({ environment }) => environments.status(environment) !== 'running');
  for (const deputy of stopped) deputy.restarted = [];
  const result = await call.operation.run(call.input, call.context);
  const restarted = [...(result.restarted as string[])];
  for (const deputy of stopped.filter(({ environment }) => environments.status(environment) === 'running')) {
    await deputy.refresh();
    restarted.push(...deputy.restarted.splice(0));
  }
  return { ...result, restarted };
}
