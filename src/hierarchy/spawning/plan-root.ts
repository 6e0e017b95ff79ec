import { newPolicy, requirePolicy, requireReachableModel } from '../../environment/network/policy.ts';
import { containerHost } from '../../environment/project/plan.ts';
import { inspectSource, namesInUse } from '../../git/workspace/source.ts';
import { startingPoint } from '../../git/workspace/starting-point.ts';
import { Failure } from '../../platform/failure.ts';
import type { Budget } from '../../protocol/budget.ts';
import type { Origin } from '../../protocol/calls.ts';
import type { ProjectArguments } from '../../protocol/project.ts';
import type { Layer } from '../../state/settings/schema.ts';
import { loadSettings, type Settings } from '../../state/settings/settings.ts';
import { type Delegator, delegationOf } from '../delegation.ts';
import { looksLikeId } from '../ids.ts';
import { standingEmergencyStop } from '../lifecycle/wanted.ts';
import type { Uses } from '../services.ts';
import { checkExposure, checkSource } from './check-source.ts';
import { chooseEnvironment } from './choose-environment.ts';
import { openProject } from './open-project.ts';
import type { SpawnRequest } from './spawn.ts';

type Needs = Uses<'home' | 'state' | 'environments' | 'forwards' | 'credentials' | 'roster'>;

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

export type RootPlan = Awaited<ReturnType<typeof planRoot>>;

/** Decides all about a new hierarchy, and checks what can be checked before its environment is made. */
export async function planRoot(services: Needs, request: RootRequest) {
  const { state, home, environments, credentials } = services;
  const { workDir, origin, flags, mount = false, delegator, progress, signal } = request;
  const { variables } = origin;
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
  delegator?.checkUnattended(choice.name, settings);
  const existing = state.get('environments', choice.name);
  if (existing) requirePolicy(choice.name, existing.network, settings, flags);
  else if (choice.request) choice.request.network = newPolicy(settings, flags);
  await startIfStoppedByEmergency(services, machine?.name ?? choice.name, origin);
  const isBorrowed = !choice.isHost && !choice.isDisposable;
  const hasLoginThere = isBorrowed && (await (await environments.relay(choice.name)).call('hasOwnLogin', {}));
  const supplied = await environments.prepareForClient(machine?.name ?? choice.name, origin);
  requireReachableModel(choice.request?.network, supplied);
  await checkExposure(source, request, home, variables.HOME, choice.isHost);
  const credential = supplied
    ? credentials.suppliedBy(variables, supplied)
    : credentials.choose(variables, choice.isHost, hasLoginThere);
  delegator?.checkUnattendedCredential(credential);
  const permissionMode = settings.permissionMode ?? (choice.isDisposable ? 'bypassPermissions' : 'default');
  const project = await openProject(services, source, settings, request, choice.request, machine);
  const startAt = repository && (await startingPoint(repository, request));
  return { source, settings, taken, mounts, choice, credential, permissionMode, project, startAt };
}

/** The settings that a hierarchy keeps as they were when it began. */
export function fixedAtStart({ limits, models, startupSeconds, restarts, stallSeconds, keepAwake }: Settings) {
  return { limits, models, startupSeconds, restarts, stallSeconds, keepAwake };
}

export function checkName({ state, roster }: Needs, name: string | undefined, branches: string[]): void {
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

function outermost(folders: string[]): string[] {
  return folders.filter((folder) => !folders.some((other) => folder.startsWith(`${other}/`)));
}

/** A person's own `up` still works under the emergency stop. What else is there stays paused. */
async function startIfStoppedByEmergency({ state, environments }: Needs, name: string, origin: Origin): Promise<void> {
  const record = state.get('environments', name);
  if (!record || record.keptOff || !standingEmergencyStop(state) || environments.status(name) !== 'stopped') return;
  await environments.prepareForClient(name, origin);
  await environments.start(name);
}
