import * as z from 'zod';
import type { CloudContext } from '../../../environment/providers/gcp/vm.ts';
import { RecordFile } from '../../../platform/files/record-file.ts';
import { type Description, description } from './describe.ts';

const REMEMBERED = 100;

export function terminatedVms(cloud: CloudContext): Description[] {
  return z.array(description).safeParse(fileOf(cloud).read()?.vms).data ?? [];
}

export function rememberTerminated(cloud: CloudContext, last: Description): void {
  const gone = { ...last, status: 'terminated', diskSizeGb: 0, diskUsdPerMonth: 0, note: undefined };
  fileOf(cloud).write({ vms: [gone, ...terminatedVms(cloud)].slice(0, REMEMBERED) });
}

function fileOf({ state }: CloudContext): RecordFile<{ vms: unknown[] }> {
  return new RecordFile(state, 'terminated-vms.json');
}
