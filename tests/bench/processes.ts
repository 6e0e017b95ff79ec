import { readdirSync, readFileSync } from 'node:fs';
import { containerOf } from './baselines.ts';

const TICKS_PER_SECOND = 100;
const proc = (pid, file) => readFileSync(`/proc/${pid}/${file}`, 'utf8');

export const residentMb = (pid) => Number(/VmRSS:\s+(\d+)/.exec(proc(pid, 'status'))[1]) / 1024;
/** With each shared page, such as Node's own code, divided among the processes that have it. */
export const proportionalMb = (pid) => Number(/Pss:\s+(\d+)/.exec(proc(pid, 'smaps_rollup'))[1]) / 1024;
export const descriptors = (pid) => readdirSync(`/proc/${pid}/fd`).length;

/** With that of the children that it has waited for. */
export function cpuSeconds(pid) {
  const fields = proc(pid, 'stat').replace(/.*\) /, '').split(' ');
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) / TICKS_PER_SECOND;
}

/** Our own processes in a world, on the host and in its container. Claude Code and tmux are not ours. */
export async function ownProcesses(world, environment) {
  const onHost = readdirSync('/proc').filter((pid) => {
    try {
      return /^\d+$/.test(pid) && proc(pid, 'environ').includes(`TMUX_CLAUDE_HOME=${world.env.TMUX_CLAUDE_HOME}\0`);
    } catch {
      return false;
    }
  });
  const { Processes } = await (await containerOf(world, environment)).top();
  const inside = Processes.filter((line) => /^(\S*\/)?node /.test(line.at(-1))).map(([, pid]) => pid);
  const nameOf = (pid) => {
    if (inside.includes(pid)) return 'relay';
    if (proc(pid, 'cmdline').includes('tmux-claude-supervisor')) return 'supervisor';
    return /\0(mcp)\0|(hub)\.js/.exec(proc(pid, 'cmdline'))?.slice(1).join('') ?? proc(pid, 'comm').trim();
  };
  return [...onHost, ...inside].map((pid) => ({ pid, name: nameOf(pid) }));
}
