import { mkdirSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { requirePolicy } from '../../environment/network/policy.ts';
import { requireTools } from '../../environment/require-tools.ts';
import { type Survey, surveyClone } from '../../git/workspace/clone-in.ts';
import { Failure } from '../../platform/failure.ts';
import { removeEmptyFolders } from '../../platform/files/write-within.ts';
import type { HierarchyRecord } from '../../state/store/records.ts';
import type { Draft } from '../../state/store/state.ts';
import { delegate, deputyFolders } from '../delegation.ts';
import { keepTargets } from '../history/notify/targets.ts';
import { firstNumbers } from '../ids.ts';
import { emergencyStopNotices, refuseIfStoppedSince } from '../lifecycle/wanted.ts';
import type { Uses } from '../services.ts';
import { checkName, fixedAtStart, planRoot, type RootPlan, type RootRequest } from './plan-root.ts';
import { nextId, recordInstance, type Spawned, type Needs as SpawnNeeds, start } from './spawn.ts';

type Needs = SpawnNeeds & Uses<'home' | 'network' | 'forwards'>;

/** The plan, with what is known only once its environment exists. */
interface PlacedPlan extends RootPlan {
  environment: string;
  relayFolder: string;
  /** Whether the agents work on the operator's own files, as opposed to a copy. */
  live: boolean;
  survey: Promise<Survey> | undefined;
}

/** Starts a new hierarchy. All that can be checked is checked before anything is made. */
export async function spawnRoot(services: Needs, request: RootRequest): Promise<Spawned> {
  const { state, environments, network } = services;
  const { origin, flags, delegator } = request;
  const plan = await planRoot(services, request);
  const { source, settings, mounts, choice, credential, project } = plan;

  const made = source.repository ? undefined : mkdirSync(source.folder, { recursive: true });
  const survey = surveyMeanwhile(plan);
  const spawning = environments.using(choice.name, project.environment, async (environmentNotices) => {
    const { name: environment, mounts: mounted, relayFolder } = environments.get(choice.name);
    // Another spawn may have made it in the meantime.
    requirePolicy(environment, network.policy(environment), settings, flags);
    const networkNotices = network.prepareForClient(environment, origin.variables, credential.variables);
    const live = mounts !== undefined && (choice.isHost || mounts.folders.every((folder) => mounted.includes(folder)));
    const placed = { ...plan, environment, relayFolder, live, survey };
    await checkEnvironment(services, request, placed);
    // While the files go in. If it fails, so does the launch, which says why.
    if (!delegator) (await environments.relay(environment)).call('startTmux', {}).catch(() => {});

    const hierarchy = await state.change((draft) => {
      refuseIfStoppedSince(draft, request.stopSeen);
      checkName(services, request.name, []);
      return recordHierarchy(draft, request, placed);
    });
    const prepare = async (signal = request.signal) => {
      const notices = await provision(services, { ...request, signal }, placed, hierarchy);
      return [...choice.notices, ...environmentNotices, ...networkNotices, ...notices, ...emergencyStopNotices(state)];
    };
    if (delegator) return delegator.handOver(hierarchy, request, prepare);
    return start(services, hierarchy.id, request, { prepare });
  });
  return spawning.catch((error) => {
    if (made) removeEmptyFolders(dirname(made), relative(dirname(made), source.folder));
    throw error;
  });
}

/** The host's share of a clone is done while the environment is made. A failure shows when the result is awaited. */
function surveyMeanwhile({ source: { repository }, startAt, mounts }: RootPlan): Promise<Survey> | undefined {
  if (!repository || !startAt || mounts) return undefined;
  const survey = surveyClone(repository.checkout, startAt);
  survey.catch(() => {});
  return survey;
}

async function checkEnvironment(
  { environments }: Needs,
  { mount, origin }: RootRequest,
  plan: PlacedPlan,
): Promise<void> {
  const { environment, live, permissionMode, choice } = plan;
  if (mount && !live) {
    const next = 'Leave out `mount`, or use a new container.';
    throw new Failure('invalid_argument', `A folder cannot be mounted into ${environment}, which already runs.`, next);
  }
  if (permissionMode === 'bypassPermissions' && (await environments.relay(environment)).isRoot) {
    const next = 'Use Docker, another user or another permission mode.';
    throw new Failure('invalid_argument', 'Claude Code does not bypass permissions as root.', next);
  }
  if (choice.isHost)
    await requireTools(await environments.relay(environment), environments.get(environment), origin.variables.PATH);
}

function recordHierarchy(draft: Draft, request: RootRequest, plan: PlacedPlan): HierarchyRecord {
  const { environment, settings, taken, permissionMode, credential } = plan;
  const number = nextFirstNumber(draft, firstNumbers(taken));
  const id = nextId(draft, request.role, number, null);
  const record = {
    ...fixedAtStart(settings),
    id,
    number,
    environment,
    workDir: request.workDir,
    permissionMode,
    solo: request.solo ?? false,
    budget: request.budget,
    prices: settings.prices,
    credential: credential.label,
    check: settings.check ? { command: settings.check, timeoutSeconds: settings.checkSeconds } : undefined,
  };
  draft.put('hierarchies', id, record);
  if (request.delegator) delegate(draft, record, request);
  else recordInstance(draft, id, record, null, request);
  return record;
}

/** Gives a hierarchy that is on record its secrets, its files and what its project asks for. Resolves with notices. */
async function provision(
  { home, credentials, workspaces }: Needs,
  { delegator, progress, signal }: RootRequest,
  plan: PlacedPlan,
  hierarchy: HierarchyRecord,
): Promise<string[]> {
  const { source, settings, choice, credential, project, startAt, environment, relayFolder, live } = plan;
  const { repository } = source;
  credentials.keep(hierarchy.id, credential);
  keepTargets(home, hierarchy.id, settings.notify);
  if (!live) progress(`Copying ${repository?.checkout ?? source.folder} to ${environment}`);
  const notices = await workspaces.bringIn(hierarchy, {
    source,
    start: startAt,
    survey: plan.survey,
    live,
    signal,
    relayFolder: delegator && deputyFolders(relayFolder).relay,
  });
  const how = live
    ? 'is mounted: the agents work on your live files.'
    : 'was copied, not mounted. `pull` brings changes back.';
  const arrival = repository || choice.isHost ? [] : [`${source.folder} ${how}`];
  notices.push(...(await project.arrive(hierarchy)));
  return [...arrival, ...notices];
}

function nextFirstNumber(draft: Draft, taken: Set<number>): number {
  for (;;) {
    const number = draft.next('hierarchy');
    if (!taken.has(number)) return number;
  }
}
