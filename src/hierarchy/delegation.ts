import { join } from 'node:path';
import type { Origin } from '../protocol/calls.ts';
import type { Settings } from '../state/settings/settings.ts';
import type { DelegationRecord, MirroredInstance } from '../state/store/delegation-records.ts';
import type { HierarchyRecord } from '../state/store/records.ts';
import type { Draft, State } from '../state/store/state.ts';
import type { Credential } from './credentials.ts';
import { firstNumbers } from './ids.ts';
import type { Lifted, Stopped } from './lifecycle/emergency-stop.ts';
import type { Spawned, SpawnRequest } from './spawning/spawn.ts';

// What the rest of the host knows of unattended hierarchies. hub/deputy/ does the work.

const REMEMBERED = 100;

export interface Delegator {
  /** These two fail unless the hierarchy could go on with the host away. */
  checkUnattended(environment: string, settings: Settings): void;
  checkUnattendedCredential(credential: Credential): void;
  /** In place of `start`, after `delegate`. */
  handOver(hierarchy: HierarchyRecord, request: SpawnRequest, prepare: () => Promise<string[]>): Promise<Spawned>;
  /** Once the emergency stop, or its lifting, is on record. */
  passOnStop(origin: Origin): Promise<Stopped>;
  passOnLifting(origin: Origin): Promise<Lifted>;
  /** What to run on its machine. Undefined for an instance of this hub's own. */
  attachCommand(instanceId: string): Promise<string[] | undefined>;
}

/** In place of `recordInstance`. From here on its ids and its name lead to the deputy. */
export function delegate(draft: Draft, hierarchy: HierarchyRecord, { role, name, requestKey }: SpawnRequest): void {
  const { id, number, environment, workDir, prices, credential } = hierarchy;
  const seen = new Date().toISOString();
  const root = {
    ...{ instanceId: id, name, role, parentId: null, children: [], workDir, environment, branch: null, created: seen },
    ...{ hierarchyId: id, status: 'initializing', activity: 'starting' as const, settled: false, unreadMessages: 0 },
  };
  const fixed = { id, number, name, environment, workDir, prices, credential, requestKey };
  draft.put('delegations', id, { ...fixed, seen, instances: [root], isBusy: true });
  const deputy = draft.get('deputies', environment) ?? { environment, cursor: 0, abandoned: [], hierarchies: [] };
  draft.put('deputies', environment, { ...deputy, hierarchies: [...deputy.hierarchies.slice(-REMEMBERED), id] });
}

/** The deputy's home, and in it the folder of its own relay. */
export function deputyFolders(relayFolder: string): { home: string; relay: string } {
  return { home: join(relayFolder, 'deputy'), relay: join(relayFolder, 'deputy', 'relay') };
}

/** The unattended hierarchy that an id or a root's name belongs to. The host allots both, so no deputy has a say. */
export function delegationOf(state: State, idOrName: string): DelegationRecord | undefined {
  const numbers = firstNumbers([idOrName]);
  return state.all('delegations').find(({ number, name }) => name === idOrName || numbers.has(number));
}

export function delegationsIn(state: State, environment: string): DelegationRecord[] {
  return state.all('delegations').filter((delegation) => delegation.environment === environment);
}

export function mirroredInstance({ instances }: DelegationRecord, idOrName: string): MirroredInstance | undefined {
  return instances.find(({ instanceId, name }) => instanceId === idOrName || name === idOrName);
}
