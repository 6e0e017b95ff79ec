import type { NewEnvironment } from '../../environment/environments.ts';
import { type ProjectRequest, planProject } from '../../environment/project/plan.ts';
import { rememberPassed, setUpHierarchy } from '../../environment/project/set-up-hierarchy.ts';
import { capabilitiesOf } from '../../environment/providers/table.ts';
import type { Source } from '../../git/workspace/source.ts';
import { toFailure } from '../../platform/failure.ts';
import type { Settings } from '../../state/settings/settings.ts';
import type { EnvironmentRecord, HierarchyRecord } from '../../state/store/records.ts';
import type { Uses } from '../services.ts';

type Needs = Uses<'home' | 'environments' | 'forwards'>;

/**
 * Checks what a project asks for, and builds its image. `wanted` is the environment that is yet to be made, if any,
 * and `machine` is where its container is to run.
 */
export async function openProject(
  services: Needs,
  source: Source,
  settings: Settings,
  request: ProjectRequest,
  wanted: NewEnvironment | undefined,
  machine: EnvironmentRecord | undefined,
) {
  const isNewContainer = capabilitiesOf(wanted).isContainer ?? false;
  const plan = await planProject(services.home, source, settings, request, isNewContainer);
  const container = isNewContainer
    ? await (await import('../../environment/project/container.ts')).prepareContainer(plan, machine)
    : undefined;
  return {
    environment: wanted && { ...wanted, ...container?.request },
    /** For when the hierarchy is on record and has its files. Resolves with notices. */
    async arrive(hierarchy: HierarchyRecord): Promise<string[]> {
      const notices = await setUpHierarchy(services, hierarchy, plan, container);
      const ports = await forwardPorts(services, hierarchy, container?.lifecycle?.ports ?? []);
      return [...notices, ...rememberPassed(services.home, plan), ...ports];
    },
  };
}

async function forwardPorts({ forwards }: Needs, { id: hierarchyId, environment }: HierarchyRecord, ports: number[]) {
  const notices: string[] = [];
  for (const port of ports) {
    const notice = await forwards.open({ environment, hierarchyId, port }).then(
      ({ localPort }) => `Port ${port} is at http://localhost:${localPort}.`,
      (error) => `Port ${port} is not forwarded: ${toFailure(error).message}`,
    );
    notices.push(notice);
  }
  return notices;
}
