import { mkdirSync } from 'node:fs';
import type { Budget } from '../contract/budget.ts';
import type { Origin } from '../contract/calls.ts';
import { Failure } from '../contract/failure.ts';
import type { ProjectArguments } from '../contract/project.ts';
import { removeEmptyFolders } from '../files/tree.ts';
import { newPolicy, requirePolicy, requireReachableModel } from '../network/policy.ts';
import { containerHost } from '../project/plan.ts';
import type { Layer } from '../settings/schema.ts';
import { loadSettings } from '../settings/settings.ts';
import type { Draft } from '../store/state.ts';
import { inspectSource, namesInUse } from '../workspace/source.ts';
import { startingPoint } from '../workspace/starting-point.ts';
import { checkExposure, checkSource } from './check-source.ts';
import { chooseEnvironment } from './choose-environment.ts';
import { type Delegator, delegate, delegationOf, deputyFolders } from './delegation.ts';
import { watchForEmergencyStop } from './emergency-stops.ts';
import { firstNumbers, looksLikeId } from './ids.ts';
import { keepTargets } from './notify-targets.ts';
import { openProject } from './open-project.ts';
import type { Services } from './services.ts';
import { enrol, nextId, type Spawned, type SpawnRequest, start } from './spawn.ts';

export interface RootRequest extends SpawnRequest, ProjectArguments {
  workDir: string;
  origin: Origin;
  flags: Layer;
  from?: string;
  mount?: boolean;
  solo?: boolean;
  budget?: Budget;
  /** Set for an unattended hierarchy. */
  delegator?: Delegator;
}

/** Starts a new hierarchy. All that can be checked is checked before anything is made. */
export async function spawnRoot(services: Services, request: RootRequest): Promise<Spawned> {
  const { state, home, environments, credentials, workspaces } = services;
  const { workDir, origin, flags, mount = false, delegator, progress, signal } = request;
  const { variables } = origin;
  const refuseIfStopped = watchForEmergencyStop(state);
  const source = await inspectSource(workDir);
  const { repository } = source;
  checkSource(source, request);
  const settings = await loadSettings({ home, variables, flags, projectFolder: repository?.checkout ?? source.folder });
  const taken = await namesInUse(source);
  checkName(services, request.name, repository ? taken : []);

  const wanted = repository ? (mount ? [repository.checkout, repository.gitDir] : []) : [source.folder];
  const mounts = wanted.length > 0 ? { folders: outermost(wanted), required: mount } : undefined;
  const machine = containerHost(settings.environment, request.container, (name) => environments.get(name));
  if (machine) settings.environment = 'docker';
  const choice = await chooseEnvironment(services, settings, { variables, mounts, progress, signal }, flags.image);
  delegator?.vet(choice.name, settings);
  const existing = state.get('environments', choice.name);
  if (existing) requirePolicy(choice.name, existing.network, settings, flags);
  else if (choice.request) choice.request.network = newPolicy(settings, flags);
  const isBorrowed = !choice.isHost && !choice.isDisposable;
  const hasLoginThere = isBorrowed && (await (await environments.relay(choice.name)).call('hasOwnLogin', {}));
  const supplied = await environments.visit(machine?.name ?? choice.name, origin);
  requireReachableModel(choice.request?.network, supplied);
  await checkExposure(source, request, home, variables.HOME, choice.isHost);
  const credential = supplied
    ? credentials.suppliedBy(variables, supplied)
    : credentials.choose(variables, choice.isHost, hasLoginThere);
  delegator?.vetCredential(credential);
  const permissionMode = settings.permissionMode ?? (choice.isDisposable ? 'bypassPermissions' : 'default');
  const project = await openProject(services, source, settings, request, choice.request, machine);
  const startAt = repository && (await startingPoint(repository, request));

  const made = repository ? undefined : mkdirSync(source.folder, { recursive: true });
  const spawning = environments.using(choice.name, project.environment, async (environmentNotices) => {
    const { name: environment, mounts: mounted, relayFolder } = environments.get(choice.name);
    // Another spawn may have made it in the meantime.
    requirePolicy(environment, services.network.policy(environment), settings, flags);
    const networkNotices = services.network.visit(environment, variables, credential.variables);
    const live = mounts !== undefined && (choice.isHost || mounts.folders.every((folder) => mounted.includes(folder)));
    if (mount && !live) {
      const next = 'Leave out `mount`, or use a new container.';
      throw new Failure(
        'invalid_argument',
        `A folder cannot be mounted into ${environment}, which already runs.`,
        next,
      );
    }
    if (permissionMode === 'bypassPermissions' && (await environments.relay(environment)).isRoot) {
      const next = 'Use Docker, another user or another permission mode.';
      throw new Failure('invalid_argument', 'Claude Code does not bypass permissions as root.', next);
    }
    if (choice.isHost) await environments.requireTools(environment, variables.PATH);

    const hierarchy = await state.change((draft) => {
      refuseIfStopped(draft);
      checkName(services, request.name, []);
      const number = nextFirstNumber(draft, firstNumbers(taken));
      const id = nextId(draft, request.role, number, null);
      const { limits, models, startupSeconds, check: command, checkSeconds: timeoutSeconds } = settings;
      const record = {
        ...{ id, number, environment, workDir, limits, models, startupSeconds, permissionMode },
        ...{
          solo: request.solo ?? false,
          budget: request.budget,
          prices: settings.prices,
          restarts: settings.restarts,
          stallSeconds: settings.stallSeconds,
          credential: credential.label,
          keepAwake: settings.keepAwake,
          check: command ? { command, timeoutSeconds } : undefined,
        },
      };
      draft.put('hierarchies', id, record);
      if (delegator) delegate(draft, record, request);
      else enrol(draft, id, record, null, request);
      return record;
    });
    const prepare = async () => {
      credentials.keep(hierarchy.id, credential);
      keepTargets(home, hierarchy.id, settings.notify);
      if (!live) progress(`Copying ${repository?.checkout ?? source.folder} to ${environment}`);
      const notices = await workspaces.bringIn(hierarchy, {
        source,
        start: startAt,
        live,
        relayFolder: delegator && deputyFolders(relayFolder).relay,
      });
      const how = live
        ? 'is mounted: the agents work on your live files.'
        : 'was copied, not mounted. `pull` brings changes back.';
      const arrival = repository || choice.isHost ? [] : [`${source.folder} ${how}`];
      notices.push(...(await project.arrive(hierarchy)));
      return [...choice.notices, ...environmentNotices, ...networkNotices, ...arrival, ...notices];
    };
    if (delegator) return delegator.handOver(hierarchy, request, prepare);
    return start(services, hierarchy.id, request, { prepare });
  });
  return spawning.catch((error) => {
    if (made) removeEmptyFolders(source.folder, made);
    throw error;
  });
}

function checkName({ state, roster }: Services, name: string | undefined, branches: string[]): void {
  if (name === undefined) return;
  const next = 'Choose another name.';
  if (looksLikeId(name)) throw new Failure('invalid_argument', `The name ${name} looks like an instance id.`, next);
  if (roster.find(name) || delegationOf(state, name))
    throw new Failure('already_exists', `A hierarchy named ${name} already runs.`, next);
  if (branches.some((branch) => branch.toLowerCase().split('/')[0] === name.toLowerCase())) {
    const more = `${next} To go on from that branch, also pass it as \`from\`.`;
    throw new Failure('already_exists', `The branch tmux-claude/${name} already exists.`, more);
  }
}

function nextFirstNumber(draft: Draft, taken: Set<number>): number {
  for (;;) {
    const number = draft.next('hierarchy');
    if (!taken.has(number)) return number;
  }
}

function outermost(folders: string[]): string[] {
  return folders.filter((folder) => !folders.some((other) => folder.startsWith(`${other}/`)));
}
