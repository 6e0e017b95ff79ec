import type { Stack } from '@pulumi/pulumi/automation/index.js';
import type { Cloud, Properties } from './cloud.ts';

interface Resource {
  urn: string;
  type: string;
  protect?: boolean;
  /** It was deleted, and its successor is not yet recorded. */
  pendingReplacement?: boolean;
  inputs?: Properties;
}

interface Snapshot {
  resources?: Resource[];
  pending_operations?: { type: string; resource: Resource }[];
}

/**
 * A run that was killed leaves creations of unknown fate. Each is entered as if it had succeeded, so that the next
 * refresh finds the resource, or drops it. Forgetting them instead could leave a VM that bills unseen.
 */
export async function repair(cloud: Cloud, stack: Stack, { unprotect }: { unprotect: boolean }): Promise<void> {
  const exported = await stack.exportStack();
  const { resources = [], pending_operations: pending = [] } = exported.deployment as Snapshot;
  if (pending.length === 0 && !(unprotect && resources.some(({ protect }) => protect))) return;

  const all = resources.map((resource) => ({ ...resource }));
  for (const { type, resource } of pending) {
    const created = type === 'creating' && cloud.asCreated(resource.type, resource.inputs ?? {});
    if (!created) continue;
    const index = all.findIndex(({ urn }) => urn === resource.urn);
    if (index === -1) all.push({ ...resource, ...created });
    else if (all[index]?.pendingReplacement) all[index] = { ...resource, ...created };
  }
  if (unprotect) for (const resource of all) resource.protect = false;
  await stack.importStack({
    ...exported,
    deployment: { ...exported.deployment, resources: all, pending_operations: [] },
  });
}
