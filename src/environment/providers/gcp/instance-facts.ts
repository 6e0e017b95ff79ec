import * as z from 'zod';
import { parseObject } from '../../../platform/json.ts';
import { DEFAULTS } from './defaults.ts';
import type { Instance } from './google/compute.ts';
import { ACCESS_KEY, type Access } from './labels.ts';

export type Power = 'pending' | 'running' | 'stopping' | 'stopped';

const POWERS: Record<string, Power> = {
  RUNNING: 'running',
  PENDING_STOP: 'stopping',
  STOPPING: 'stopping',
  SUSPENDING: 'stopping',
  STOPPED: 'stopped',
  SUSPENDED: 'stopped',
  TERMINATED: 'stopped',
};

const word = z.string().regex(/^[\w.:-]+$/);
const access = z.object({
  iap: z.boolean(),
  sshPort: z.int().min(1).max(65_535),
  vertex: z.object({ project: word, region: word }).optional(),
});

export function powerOf({ status }: Instance): Power {
  return POWERS[status] ?? 'pending';
}

export function publicIpOf({ networkInterfaces }: Instance): string | undefined {
  return networkInterfaces[0]?.accessConfigs[0]?.natIP;
}

export function uptimeMsOf(instance: Instance): number {
  const { lastStartTimestamp: since } = instance;
  return since && powerOf(instance) === 'running' ? Math.max(0, Date.now() - Date.parse(since)) : 0;
}

export function accessOf({ metadata }: Instance): Access {
  const text = metadata?.items.find(({ key }) => key === ACCESS_KEY)?.value ?? '';
  return access.safeParse(parseObject(text)).data ?? { iap: false, sshPort: DEFAULTS.sshPort };
}
