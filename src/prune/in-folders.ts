import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { toFailure } from '../contract/failure.ts';
import { looksLikeId } from '../hierarchy/ids.ts';
import type { Services } from '../hierarchy/services.ts';
import type { EnvironmentRecord } from '../store/records.ts';
import { must } from '../workspace/machine.ts';
import { isLost, type LostEnvironment, removeLost } from './lost-environment.ts';
import type { Orphan, Search } from './orphan.ts';
import { namesIn, salvage, unlessForced } from './salvage.ts';

/** Relay folders on the host and on the SSH hosts that answer, and what is left inside living environments. */
export async function findInFolders(services: Services, search: Search): Promise<Orphan[]> {
  const { state, environments } = services;
  const look = async (record: EnvironmentRecord) => {
    const { name, kind } = record;
    try {
      if (environments.reach(name) !== 'running') throw new Error(`It is ${environments.reach(name)}.`);
      return [...(await leftInside(services, record)), ...(kind === 'ssh' ? await onSshHost(services, record) : [])];
    } catch (error) {
      search.notice(`${name} was not searched. ${toFailure(error).message}`);
      return [];
    }
  };
  return [...onHost(services, search), ...(await Promise.all(state.all('environments').map(look))).flat()];
}

function onHost(services: Services, { variables }: Search): Orphan[] {
  const parent = join(services.home.state, 'environments');
  if (!existsSync(parent)) return [];
  return namesOfStore(services, readdirSync(parent)).flatMap(([entry, name]) => {
    const folder = join(realpathSync(parent), entry);
    const address = { folder, path: variables.PATH ?? '', home: variables.HOME ?? '' };
    return folderOrphan(services, { name, kind: 'local', address, relayFolder: folder }, folder);
  });
}

async function onSshHost(services: Services, { name, address, relayFolder }: EnvironmentRecord): Promise<Orphan[]> {
  const entries = await namesIn(await services.environments.relay(name), dirname(relayFolder));
  return namesOfStore(services, entries).flatMap(([id, name]) => {
    const folder = join(dirname(relayFolder), id);
    const lost = { name, kind: 'ssh' as const, address: { ...address, id, folder }, relayFolder: folder };
    return folderOrphan(services, lost, `${address.destination}:${folder}`);
  });
}

/** The entries that are named `<environment>-<store id>`, each with that environment. */
function namesOfStore({ state }: Services, entries: string[]): [entry: string, environment: string][] {
  const pattern = new RegExp(`^([A-Za-z0-9][\\w-]*)-${state.storeId}$`);
  return entries.flatMap((entry): [string, string][] => {
    const name = pattern.exec(entry)?.[1];
    return name ? [[entry, name]] : [];
  });
}

function folderOrphan(services: Services, lost: LostEnvironment, where: string): Orphan[] {
  if (!isLost(services, lost)) return [];
  const description = `${where}, with its relay and tmux server`;
  return [{ id: `folder ${where}`, kind: 'folder', description, remove: (force) => removeLost(services, lost, force) }];
}

/** What a removal by force leaves while the link is down. A record is written before its folder, and ids are never reused. */
async function leftInside(services: Services, { name, relayFolder }: EnvironmentRecord): Promise<Orphan[]> {
  const { state, home, environments } = services;
  const relay = await environments.relay(name);
  const [ids, roots] = [
    await namesIn(relay, join(relayFolder, 'instances')),
    await namesIn(relay, join(relayFolder, 'work')),
  ];
  const strays = ids.filter((id) => looksLikeId(id) && !state.get('instances', id));
  const instances = strays.map(
    (instanceId): Orphan => ({
      id: `instance ${name} ${instanceId}`,
      kind: 'instance',
      description: `${instanceId} in ${name}, with its tmux session`,
      remove: () => relay.call('forget', { instanceId }).then(() => []),
    }),
  );
  const workspaces = roots
    .filter((root) => looksLikeId(root) && !state.get('hierarchies', root) && !state.get('workspaces', root))
    .map((root): Orphan => {
      const folder = join(relayFolder, 'work', root);
      const remove = async (force: boolean) => {
        // Nobody may be writing while it is saved.
        for (const instanceId of strays) await relay.call('halt', { instanceId });
        const notices = await salvage(home, relay, folder, name).catch(unlessForced(force));
        await must(relay, 'rm', '-rf', folder);
        return notices;
      };
      return {
        id: `workspace ${name} ${root}`,
        kind: 'workspace',
        description: `the files of ${root} in ${name}`,
        remove,
      };
    });
  return [...instances, ...workspaces];
}
