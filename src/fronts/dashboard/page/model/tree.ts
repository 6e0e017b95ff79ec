import type { Instance } from '../../view.ts';

export interface Row {
  instance: Instance;
  /** For each level below the root, down to its own: whether a further sibling follows. */
  rails: boolean[];
}

export const { compare: byNumbers } = new Intl.Collator('en', { numeric: true });

/** Depth first, the newest hierarchy on top. One whose parent is not among them counts as a root. */
export function treeOf(instances: Instance[]): Row[] {
  const ids = new Set(instances.map(({ instanceId }) => instanceId));
  const children = new Map<string | null, Instance[]>();
  for (const instance of instances.toSorted((one, other) => one.created.localeCompare(other.created))) {
    const parent = ids.has(instance.parentId ?? '') ? instance.parentId : null;
    children.set(parent, [...(children.get(parent) ?? []), instance]);
  }
  const rows = (instance: Instance, rails: boolean[]): Row[] => [
    { instance, rails },
    ...(children.get(instance.instanceId) ?? []).flatMap((child, at, all) =>
      rows(child, [...rails, at < all.length - 1]),
    ),
  ];
  return (children.get(null) ?? []).toReversed().flatMap((root) => rows(root, []));
}

export function countBelow(instances: Instance[], id: string): number {
  const children = instances.filter(({ parentId }) => parentId === id);
  return children.reduce((sum, child) => sum + 1 + countBelow(instances, child.instanceId), 0);
}

export function matching(instances: Instance[], filter: string): Instance[] {
  const words = filter.toLowerCase().split(/\s+/);
  return instances.filter(({ instanceId, name, task, activity, branch, environment, outcome }) => {
    const text = [instanceId, name, task, activity, branch, environment, outcome].join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  });
}
