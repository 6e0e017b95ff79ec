import { listProcesses } from './list.ts';
import type { Process, ProcessWith, Usage } from './process.ts';

/** A process, and what it had used at one moment. */
export interface ProcessSample extends Omit<Process, 'usage'>, Usage {
  program: string;
}

/** Commands that are watched at the same time share one look at the system. */
const FRESH_MS = 500;

let latest: { at: number; all: Promise<ProcessWith<'program'>[]> } | undefined;

/** The process group of `leader` and all that it has started, without zombies. Parents come before their children. */
export async function processTree(leader: number): Promise<ProcessSample[]> {
  if (!latest || performance.now() - latest.at > FRESH_MS)
    latest = { at: performance.now(), all: listProcesses('program') };
  const all = await latest.all;
  const group = all.filter((each) => each.group === leader);
  const tree = new Set(group.filter(({ parent }) => !group.some(({ pid }) => pid === parent)));
  for (const { pid } of tree) for (const each of all) if (each.parent === pid) tree.add(each);
  return [...tree].map((each) => ({ ...each, ...each.usage(), program: each.program() }));
}
