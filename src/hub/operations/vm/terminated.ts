import { join } from 'node:path';
import * as z from 'zod';
import type { CloudContext } from '../../../environment/providers/gcp/vm.ts';
import { readObjectIfPresent, writePrivateFile } from '../../../platform/files/private-file.ts';
import { type Description, description } from './describe.ts';

const REMEMBERED = 100;

export function terminatedVms(cloud: CloudContext): Description[] {
  return z.array(description).safeParse(readObjectIfPresent(fileOf(cloud))?.vms).data ?? [];
}

export function rememberTerminated(cloud: CloudContext, last: Description): void {
  const gone = { ...last, status: 'terminated', diskSizeGb: 0, diskUsdPerMonth: 0, note: undefined };
  writePrivateFile(fileOf(cloud), JSON.stringify({ vms: [gone, ...terminatedVms(cloud)].slice(0, REMEMBERED) }));
}

function fileOf({ state }: CloudContext): string {
  return join(state, 'terminated-vms.json');
}
