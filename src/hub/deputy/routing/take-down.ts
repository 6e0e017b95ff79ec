import { mirroredInstance } from '../../../hierarchy/delegation.ts';
import { savingSteps } from '../../../hierarchy/lifecycle/saving-steps.ts';
import type { JsonObject } from '../../../platform/json.ts';
import type { DelegationRecord } from '../../../state/store/delegation-records.ts';
import type { terminate } from '../../operations/instances/terminate.ts';
import { forgetDelegation } from '../host/fetch-work.ts';
import { forward, powerOn, type Routed } from './forward.ts';

type Input = { instanceId: string; force: boolean };

/** `down` and `terminate`. The deputy puts everything on branches, and its clone stays until the host has those. */
export async function takeDown(call: Routed<Input>, delegation: DelegationRecord): Promise<JsonObject> {
  const { name, input, context } = call;
  const { id, environment } = delegation;
  const deputy = call.deputies.of(delegation);
  const { notices, orRefuse } = savingSteps(input.force);
  const root = mirroredInstance(delegation, input.instanceId);
  const isWhole = name === 'down' && (root ? !root.parentId : input.instanceId === id);
  const known = {
    success: true,
    terminated: delegation.instances.map(({ instanceId }) => instanceId),
    branch: root?.branch ?? null,
  };

  await deputy.fetching;
  const wasStopped = context.environments.status(environment) === 'stopped';
  const end = async () => {
    try {
      const isReached = await orRefuse(async () => {
        await powerOn(context, deputy);
        return deputy.refresh().then(() => []);
      });
      // Tried first with the instances alive, so that a refusal leaves them running.
      if (isReached) await orRefuse(() => deputy.save(id).then(() => []));
      const isThere = !isWhole || (isReached && deputy.runs(id));
      const result = isThere ? await forward<typeof terminate>(deputy, call) : { ...known, notices: [] };
      const finish = () => (deputy.runs(id) ? deputy.save(id) : deputy.conclude(id));
      const isSaved =
        isReached && (await orRefuse(finish, `Its files stay on ${environment}, since they cannot be saved.`));
      if (!isSaved && (!isReached || !deputy.runs(id))) await giveUp(call, delegation);
      return { ...result, notices: [...result.notices, ...notices] };
    } finally {
      if (wasStopped) await context.environments.stop(environment).catch(() => {});
    }
  };
  return deputy.holding(id, () => (wasStopped ? deputy.visiting(end) : end()));
}

/** The deputy is told when it next answers. */
async function giveUp({ context, deputies }: Routed<Input>, { id, environment }: DelegationRecord): Promise<void> {
  await context.state.change((draft) => {
    forgetDelegation(context, draft, id);
    const record = draft.get('deputies', environment);
    if (record) draft.put('deputies', environment, { ...record, abandoned: [...record.abandoned, id] });
  });
  deputies.of({ environment }).connection.current?.link.close();
}
