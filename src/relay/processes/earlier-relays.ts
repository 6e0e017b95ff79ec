import { listProcesses } from '../../platform/processes/list.ts';
import { isSame, type Process } from '../../platform/processes/process.ts';
import { killProcesses } from './end.ts';

/** In the command line by which a hub of any release starts a relay. The relay's folder is among the arguments. */
const SIGNATURE = 'require(file).serve(';

/**
 * The processes that a hub started for this folder before this one: the relay, pipes to it, and tries that hung. Of
 * two that look at once, only the later finds the other. `kept` is left out, as is whatever shim has started it.
 */
export async function earlierRelays(folder: string, kept?: number): Promise<Process[]> {
  const all = await listProcesses('command');
  const find = (pid: number | undefined) => all.find((each) => each.pid === pid);
  const self = find(process.pid);
  const spared = new Set<Process>();
  for (const first of [self, find(kept)])
    for (let each = first; each && !spared.has(each); each = find(each.parent)) spared.add(each);
  return all.filter((each) => {
    if (!self || spared.has(each) || (each.started - self.started || each.pid - self.pid) > 0) return false;
    const command = each.command();
    return command.includes(SIGNATURE) && `${command} `.includes(`}); ${folder} `);
  });
}

/** With the commands that they still run. Instances belong to the tmux server, which is no relay's child. */
export async function killEarlierRelays(folder: string, kept?: number): Promise<void> {
  const found = await earlierRelays(folder, kept);
  if (found.length > 0) await killProcesses((each) => found.some((one) => isSame(each, one)));
}
