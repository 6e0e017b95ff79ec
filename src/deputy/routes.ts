import { createHash } from 'node:crypto';
import { Failure } from '../contract/failure.ts';
import type { JsonObject } from '../contract/json.ts';
import { delegationOf, mirroredInstance } from '../hierarchy/delegation.ts';
import type { InputOf } from '../operations/call.ts';
import type { DelegationRecord } from '../store/delegation-records.ts';
import { rest } from './collect.ts';
import { forward, powerOn, type Routed, requestIdOf } from './forward.ts';
import { absenceOf, present, refreshBriefly } from './last-known.ts';
import { sendCommits } from './send-commits.ts';
import { takeDown } from './take-down.ts';
import { waitAcross } from './wait-across.ts';

// The operations that take more than passing the call on. Any other is forwarded as it is.

type ForOne = (call: Routed<never>, delegation: DelegationRecord) => Promise<JsonObject>;

const here = ({ operation, input, context }: Routed) => operation.run(input, context);

/** For calls that name an unattended hierarchy. */
export const forOne: Record<string, ForOne> = {
  send,
  pull,
  down: takeDown,
  terminate: takeDown,
  sync: sendCommits,
  pause,
  resume,
  budget: resume,
  // These are about the operator's own checkout.
  diff: here,
  log: here,
  merge: here,
  prepare_pr: here,
};

/** For calls that may concern the host and any number of deputies. */
export const acrossAll: Record<string, (call: Routed<never>) => Promise<JsonObject>> = {
  list,
  wait: (call: Parameters<typeof waitAcross>[0]) =>
    call.input.instanceIds.some((id) => delegationOf(call.context.state, id)) ? waitAcross(call) : here(call),
  events: mirrored,
  usage: mirrored,
  env_start: started,
  vm_start: started,
};

/** The host answers from its own records, once those are up to date. */
async function mirrored(call: Routed): Promise<JsonObject> {
  await Promise.all(call.deputies.active.map((deputy) => refreshBriefly(call.context, deputy)));
  return here(call);
}

async function list(call: Routed<InputOf<'list'>>): Promise<JsonObject> {
  const { input, context, deputies } = call;
  const { state } = context;
  const above = input.parentId === undefined ? undefined : delegationOf(state, input.parentId);
  const asked = deputies.active.filter(
    ({ environment }) =>
      (input.environment ?? environment) === environment &&
      (input.parentId === undefined || above?.environment === environment),
  );
  const found = await Promise.all(
    asked.map(async (deputy) => {
      const isFresh = await refreshBriefly(context, deputy);
      return deputy.delegations.flatMap((delegation) => present(context, deputy, delegation, isFresh));
    }),
  );
  const there = found.flat();
  const parent = there.find(({ instanceId, name }) => above && [instanceId, name].includes(input.parentId));
  const own = parent ? [] : ((await here(call)).instances as { created: string }[]);
  const matching = there.filter(
    ({ role, activity, parentId }) =>
      (input.role ?? role) === role &&
      (input.activity ?? activity) === activity &&
      (!parent || parentId === parent.instanceId),
  );
  const fetching = asked.flatMap(({ environment, collection }) => (collection ? environment : []));
  return {
    instances: [...own, ...matching].sort((a, b) => String(a.created).localeCompare(String(b.created))),
    fetching: fetching.length > 0 ? fetching : undefined,
  };
}

async function send({ input, context, deputies }: Routed<InputOf<'send'>>, delegation: DelegationRecord) {
  const { environments, state } = context;
  const { id: hierarchyId, environment } = delegation;
  const deputy = deputies.of(delegation);
  deputy.uses++;
  // Only `env stop` and `vm stop` are meant to last.
  const hasStoppedByItself = environments.reach(environment) === 'stopped' && !environments.get(environment).stopped;
  if (hasStoppedByItself) await powerOn(context, deputy).catch(() => {});
  if (!deputy.contact.current || !mirroredInstance(delegation, input.instanceId)) await refreshBriefly(context, deputy);
  const instanceId = mirroredInstance(
    state.get('delegations', hierarchyId) ?? delegation,
    input.instanceId,
  )?.instanceId;
  if (!instanceId)
    throw new Failure('not_found', `Instance not found: ${input.instanceId}.`, 'See `list` (`tmux-claude ls`).');

  const requestId = requestIdOf(context);
  const delivery = await deputy.outbox.send({ requestId, hierarchyId, instanceId, text: input.text });
  if (delivery) await refreshBriefly(context, deputy);
  const held = {
    delivery: 'held',
    reason: `${absenceOf(context, deputy).reason} The message follows once its deputy answers.`,
  };
  return {
    success: true,
    messageId: `msg_${createHash('sha256').update(`operator send ${requestId}`).digest('hex').slice(0, 12)}`,
    ...(delivery ?? held),
  };
}

async function pull({ context, deputies }: Routed, { id, workDir, environment }: DelegationRecord) {
  const { state } = context;
  const deputy = deputies.of({ environment });
  const isCollected = await deputy.collection?.then(() => {
    const now = state.get('delegations', id);
    return now && now.work === now.savedWork;
  });
  const notices = isCollected ? [] : await deputy.save(id);
  const workspace = state.get('workspaces', id);
  const branches = Object.entries(workspace && 'branches' in workspace ? workspace.branches : {});
  return { workDir, branches: branches.map(([branch, { commitsAhead }]) => ({ branch, commitsAhead })), notices };
}

/** The deputy cannot stop its own VM, so the host does if nothing else runs there. */
async function pause(call: Routed, delegation: DelegationRecord) {
  const { state, environments } = call.context;
  const { id, environment } = delegation;
  const deputy = call.deputies.of(delegation);
  await powerOn(call.context, deputy);
  const result = await forward(deputy, call);
  const notices = await deputy.save(id);
  const isNeeded =
    deputy.delegations.some(({ instances }) => instances.some(({ activity }) => activity !== 'paused')) ||
    state.all('hierarchies').some((other) => other.environment === environment && !other.paused);
  const environmentStopped = !isNeeded && (await environments.provider(environment)).isDisposable;
  if (environmentStopped) await rest(call.context, environment);
  return { ...result, environment, environmentStopped, notices };
}

async function resume(call: Routed, delegation: DelegationRecord) {
  const deputy = call.deputies.of(delegation);
  const wasStopped = await powerOn(call.context, deputy);
  const result = await forward(deputy, call);
  const woken = wasStopped ? deputy.restarted.splice(0).filter((id) => mirroredInstance(delegation, id)) : [];
  return { ...result, resumed: [...woken, ...(result.resumed as string[])] };
}

/** A deputy brings its instances back as soon as the host reaches it. */
async function started(call: Routed) {
  const { environments } = call.context;
  const stopped = call.deputies.active.filter(({ environment }) => environments.reach(environment) !== 'running');
  for (const deputy of stopped) deputy.restarted = [];
  const result = await here(call);
  const restarted = [...(result.restarted as string[])];
  for (const deputy of stopped.filter(({ environment }) => environments.reach(environment) === 'running')) {
    await deputy.refresh();
    restarted.push(...deputy.restarted.splice(0));
  }
  return { ...result, restarted };
}
