import type { Stack } from '@pulumi/pulumi/automation/index.js';

interface Resource {
  urn: string;
  type: string;
  id?: string;
  protect?: boolean;
  /** It was deleted, and its successor is not yet recorded. */
  pendingReplacement?: boolean;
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

/** The plugin may take outputs without a version for ancient ones, and then fails to migrate them. */
const SCHEMA_VERSIONS: Record<string, string> = {
  'gcp:compute/instance:Instance': '6',
  'gcp:compute/firewall:Firewall': '1',
};

/**
 * A run that was killed leaves creations of unknown fate. Each is entered as if it had succeeded, so that the next
 * refresh finds the resource, or drops it. Forgetting them instead could leave a VM that bills unseen.
 */
export async function repair(stack: Stack, { unprotect }: { unprotect: boolean }): Promise<void> {
  const exported = await stack.exportStack();
  const { resources = [], pending_operations: pending = [] } = exported.deployment as Snapshot;
  if (pending.length === 0 && !(unprotect && resources.some(({ protect }) => protect))) return;

  const all = resources.map((resource) => ({ ...resource }));
  for (const adopted of pending.flatMap(({ type, resource }) => (type === 'creating' && asCreated(resource)) || [])) {
    const index = all.findIndex(({ urn }) => urn === adopted.urn);
    if (index === -1) all.push(adopted);
    else if (all[index]?.pendingReplacement) all[index] = adopted;
  }
  if (unprotect) for (const resource of all) resource.protect = false;
  await stack.importStack({
    ...exported,
    deployment: { ...exported.deployment, resources: all, pending_operations: [] },
  });
}

function asCreated(resource: Resource): Resource | undefined {
  const { type, inputs = {} } = resource;
  const path = IDS[type]?.(inputs);
  if (!path) return undefined;
  const version = SCHEMA_VERSIONS[type];
  const outputs = { ...inputs, ...(version && { __meta: JSON.stringify({ schema_version: version }) }) };
  return { ...resource, id: `projects/${inputs.project}/${path}`, outputs };
}
