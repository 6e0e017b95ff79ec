import { readFileSync } from 'node:fs';
import { cpus, freemem, totalmem } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import type { Gauges } from '../protocol/watching.ts';

type Reading = Pick<Gauges, 'scope' | 'cpuSeconds' | 'memoryBytes' | 'memoryLimitBytes'>;

/** A rate needs two readings that are neither too close nor too far apart. */
const SHORTEST_SPAN_MS = 200;
const LONGEST_SPAN_MS = 120_000;
/** Written by setup-scripts/vm/idle-stop.sh. */
const STOPS_AT_FILE = '/run/tmux-claude/stops-at';

/** Reads the CPU and memory of this environment, only when asked. */
export class GaugeReader {
  #last: { at: number; cpuSeconds: number } | undefined;

  async read(isContainer: boolean): Promise<Gauges> {
    const look = () => ({ ...((isContainer && ofContainer()) || ofMachine()), at: performance.now() });
    const before = this.#last && performance.now() - this.#last.at < LONGEST_SPAN_MS ? this.#last : look();
    await setTimeout(Math.max(0, before.at + SHORTEST_SPAN_MS - performance.now()));
    const { at, ...now } = look();
    this.#last = { at, cpuSeconds: now.cpuSeconds };

    const cores = cpus().length || 1;
    const share = (now.cpuSeconds - before.cpuSeconds) / ((at - before.at) / 1000) / cores;
    const stopsAt = numberIn(STOPS_AT_FILE);
    return {
      ...now,
      cores,
      cpuPercent: Math.round(1000 * Math.min(1, Math.max(0, share))) / 10,
      idleStopSeconds: stopsAt === undefined ? undefined : Math.max(0, Math.round(stopsAt - Date.now() / 1000)),
    };
  }
}

function ofMachine(): Reading {
  const busyMs = cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0);
  const memoryLimitBytes = totalmem();
  return { scope: 'machine', cpuSeconds: busyMs / 1000, memoryBytes: memoryLimitBytes - freemem(), memoryLimitBytes };
}

/** From cgroup v2, or else v1. As in `docker stats`, the file cache that can be dropped does not count as used. */
export function ofContainer(root = '/sys/fs/cgroup'): Reading | undefined {
  const read = (file: string, key?: string) => numberIn(`${root}/${file}`, key);
  const v2 = read('cpu.stat', 'usage_usec');
  const [cpuSeconds, used, cache, limit] =
    v2 === undefined
      ? [
          (read('cpuacct/cpuacct.usage') ?? Number.NaN) / 1e9,
          read('memory/memory.usage_in_bytes'),
          read('memory/memory.stat', 'total_inactive_file'),
          read('memory/memory.limit_in_bytes'),
        ]
      : [v2 / 1e6, read('memory.current'), read('memory.stat', 'inactive_file'), read('memory.max')];
  if (Number.isNaN(cpuSeconds) || used === undefined) return undefined;
  return {
    scope: 'container',
    cpuSeconds,
    memoryBytes: Math.max(0, used - (cache ?? 0)),
    memoryLimitBytes: Math.min(limit ?? totalmem(), totalmem()),
  };
}

/** The file's one number, or the one after `key`. */
function numberIn(path: string, key?: string): number | undefined {
  try {
    const digits = new RegExp(`^${key ? `${key} ` : ''}(\\d+)$`, 'm').exec(readFileSync(path, 'utf8'))?.[1];
    return digits === undefined ? undefined : Number(digits);
  } catch {
    return undefined;
  }
}
