import type { Stack } from '@pulumi/pulumi/automation/index.js';

interface Resource {
  urn: string;
  type: string;
  id?: string;
  protect?: boolean;
  inputs?: Record<string, unknown>;
  outputs?: Record<string, unknown>;
}

interface Snapshot {
  resources?: Resource[];
  pending_operations?: { type: string; resource: Resource }[];
}

/** Ids follow from names. A grant needs none here: making it twice is harmless, and it costs nothing. */
const IDS: Record<string, (inputs: Record<string, unknown>) => string> = {
  'gcp:compute/instance:Instance': ({ zone, name }) => `zones/${zone}/instances/${name}`,
  'gcp:compute/disk:Disk': ({ zone, name }) => `zones/${zone}/disks/${name}`,
  'gcp:compute/firewall:Firewall': ({ name }) => `global/firewalls/${name}`,
  'gcp:compute/image:Image': ({ name }) => `global/images/${name}`,
  'gcp:projects/iAMCustomRole:IAMCustomRole': ({ roleId }) => `roles/${roleId}`,
  'gcp:serviceaccount/account:Account': ({ accountId, project }) =>
    `serviceAccounts/${accountId}@${project}.iam.gserviceaccount.com`,
};

/**
 * A run that was killed leaves creations of unknown fate. Each is entered as if it had succeeded, so that the next
 * refresh finds the resource, or drops it. Forgetting them instead could leave a VM that bills unseen.
 */
export async function repair(stack: Stack, { unprotect }: { unprotect: boolean }): Promise<void> {
  const exported = await stack.exportStack();
  const { resources = [], pending_operations: pending = [] } = exported.deployment as Snapshot;
  if (pending.length === 0 && !(unprotect && resources.some(({ protect }) => protect))) return;

  const adopted = pending.flatMap(({ type, resource }) => {
    const { inputs = {}, urn } = resource;
    const path = IDS[resource.type]?.(inputs);
    if (type !== 'creating' || !path || resources.some((known) => known.urn === urn)) return [];
    return { ...resource, id: `projects/${inputs.project}/${path}`, outputs: inputs };
  });
  const all = [...resources, ...adopted].map((resource) => (unprotect ? { ...resource, protect: false } : resource));
  await stack.importStack({
    ...exported,
    deployment: { ...exported.deployment, resources: all, pending_operations: [] },
  });
}
