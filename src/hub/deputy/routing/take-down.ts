import { mirroredInstance } from '../../../hierarchy/delegation.ts';
import { Failure, toFailure } from '../../../platform/failure.ts';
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
  const notices = new Set<string>();
  const orRefuse = async (what: string, step: () => Promise<string[]>) => {
    try {
      for (const notice of await step()) notices.add(notice);
      return true;
    } catch (error) {
      const { message, next } = toFailure(error);
      if (!input.force)
        throw new Failure('unsaved_work', `${what} ${message}`, `${next} Or use \`force\` to give it up.`);
      notices.add(`Work may have been lost: ${message}`);
      return false;
    }
  };
  const refused = 'Nothing was removed, since the work cannot be saved.';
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
      const isReached = await orRefuse(refused, async () => {
        await powerOn(context, deputy);
        return deputy.refresh().then(() => []);
      });
      // Tried first with the instances alive, so that a refusal leaves them running.
      if (isReached) await orRefuse(refused, () => deputy.save(id).then(() => []));
      const isThere = !isWhole || (isReached && deputy.runs(id));
      const result = isThere ? await forward<typeof terminate>(deputy, call) : { ...known, notices: [] };
      const finish = () => (deputy.runs(id) ? deputy.save(id) : deputy.conclude(id));
      const isSaved =
        isReached && (await orRefuse(`Its files stay on ${environment}, since they cannot be saved.`, finish));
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
