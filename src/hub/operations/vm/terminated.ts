import { join } from 'node:path';
import * as z from 'zod';
import type { Site } from '../../../environment/providers/gcp/vm.ts';
import { readObjectIfPresent, writePrivateFile } from '../../../platform/files/private-file.ts';
import { type Description, description } from './describe.ts';

const REMEMBERED = 100;

export function terminatedVms(site: Site): Description[] {
  return z.array(description).safeParse(readObjectIfPresent(fileOf(site))?.vms).data ?? [];
}

export function rememberTerminated(site: Site, last: Description): void {
  const gone = { ...last, status: 'terminated', diskSizeGb: 0, diskUsdPerMonth: 0, note: undefined };
  writePrivateFile(fileOf(site), JSON.stringify({ vms: [gone, ...terminatedVms(site)].slice(0, REMEMBERED) }));
}

function fileOf({ state }: Site): string {
  return join(state, 'terminated-vms.json');
}
