import { sessionName } from '../../protocol/vocabulary.ts';
import type { Table, Tables } from './records.ts';
import type { Write } from './store.ts';

/** The instances of a store, in the shape of tmux-claude-mcp-server's `state/instances.json`. */
export function toInstancesFile(records: Write[]) {
  const rows = <T extends Table>(wanted: T) =>
    new Map(records.flatMap(({ table, key, value }) => (table === wanted ? [[key, value as Tables[T]]] : [])));
  const [environments, hierarchies] = [rows('environments'), rows('hierarchies')];
  const instances = [...rows('instances').values()];

  const own = instances.map(({ id, role, parentId, hierarchyId, place, ready, agent, created }) => {
    const { workDir, paused, emergency, environment = '' } = hierarchies.get(hierarchyId) ?? {};
    const isOff = paused || emergency || environments.get(environment)?.stopped || agent.activity === 'dead';
    const status = !ready ? 'initializing' : isOff ? 'inactive' : 'active';
    const children = instances.flatMap((child) => (child.parentId === id ? child.id : []));
    return { instanceId: id, role, parentId, status, created, children, workDir, ...place };
  });
  const unattended = [...rows('delegations').values()].flatMap((delegation) => delegation.instances);

  const entries = [...own, ...unattended].map((instance) => {
    const { instanceId, role, parentId, status, created, children, workDir, projectPath, branch } = instance;
    const session = sessionName(instanceId);
    const where = { sessionName: session, projectDir: projectPath ?? workDir, paneTarget: `${session}:0.0` };
    const record = { instanceId, role, parentId, ...where, status, created, children, workDir };
    return [instanceId, { ...record, ...(branch && { branchName: branch }) }];
  });
  return { instances: Object.fromEntries(entries) };
}
