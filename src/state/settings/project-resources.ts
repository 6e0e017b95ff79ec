import type { Layer } from './schema.ts';

type Resources = NonNullable<Layer['resources']>;

/** A project's file can lower the user's limits on a container, and cannot raise them. */
export function withinLimits(wanted: Resources | undefined, limits: Resources, configFile: string) {
  const resources = { ...wanted };
  const notices: string[] = [];
  for (const key of ['cpus', 'memoryMb', 'processes'] as const) {
    const [asked, limit] = [resources[key], limits[key]];
    if (asked === undefined || limit === undefined || asked <= limit) continue;
    resources[key] = limit;
    notices.push(
      `The project asks for resources.${key} ${asked}, and gets ${limit}. You can raise that in ${configFile}.`,
    );
  }
  return { resources, notices };
}
