import type { ResultOf } from '../../hub/operations/call.ts';
import { toFailure } from '../../platform/failure.ts';
import type { Gauges } from '../../protocol/watching.ts';
import type { Session } from '../client/session.ts';

type Point = [labels: Record<string, string>, value: number | undefined, suffix?: string];

/** The figures of `get_performance` and `usage`, in Prometheus's text format. */
export async function metrics(hub: Session): Promise<string> {
  const figures = await Promise.all([hub.call('get_performance', {}), hub.call('usage', {})]).catch((error) =>
    toFailure(error).code === 'hub_unavailable' ? undefined : Promise.reject(error),
  );
  return family('hub_up', 'Whether the hub runs', [[{}, figures ? 1 : 0]]) + (figures ? describe(...figures) : '');
}

function describe({ hub, environments, operations }: ResultOf<'get_performance'>, usage: ResultOf<'usage'>): string {
  const each = (value: (one: (typeof environments)[number]) => number | undefined) =>
    environments.map((one): Point => [{ environment: one.name, kind: one.kind }, value(one)]);
  const load = (key: Exclude<keyof Gauges, 'scope'>) => each((one) => one.load?.[key]);
  const instances = environments.flatMap(({ name, instances }) =>
    Object.entries(instances).map(([activity, count]): Point => [{ environment: name, activity }, count]),
  );
  const durations = operations.flatMap(({ name: operation, calls, totalMs, medianMs, p99Ms }): Point[] => [
    [{ operation, quantile: '0.5' }, medianMs / 1000],
    [{ operation, quantile: '0.99' }, p99Ms / 1000],
    [{ operation }, totalMs / 1000, '_sum'],
    [{ operation }, calls, '_count'],
  ]);
  const failures = operations.map(({ name: operation, failures }): Point => [{ operation }, failures]);
  const tokens = usage.hierarchies.flatMap(({ hierarchyId: hierarchy, ...sums }): Point[] => [
    [{ hierarchy, kind: 'input' }, sums.inputTokens],
    [{ hierarchy, kind: 'output' }, sums.outputTokens],
    [{ hierarchy, kind: 'cache_write' }, sums.cacheWriteTokens],
    [{ hierarchy, kind: 'cache_read' }, sums.cacheReadTokens],
  ]);
  const costs = usage.hierarchies.map((one): Point => [{ hierarchy: one.hierarchyId }, one.costUsd ?? undefined]);
  const isUp = each(({ status }) => Number(status === 'running'));
  const latency = each(({ linkMs }) => linkMs && linkMs / 1000);
  return [
    family('hub_uptime_seconds', 'Time since the hub started', [[{}, hub.uptimeSeconds]]),
    family('hub_cpu_seconds_total', 'CPU time of the hub', [[{}, hub.cpuSeconds]]),
    family('hub_memory_bytes', 'Resident memory of the hub', [[{}, hub.memoryBytes]]),
    family('instances', 'Instances by activity', instances),
    family('tokens_total', 'Tokens used', tokens),
    family('estimated_cost_usd', 'What they cost at list prices', costs),
    family('environment_up', 'Whether the link to it is up', isUp),
    family('environment_link_seconds', 'One round trip to its relay', latency),
    family('environment_cores', 'Its cores', load('cores')),
    family('environment_cpu_seconds_total', 'CPU time of the container or machine', load('cpuSeconds')),
    family('environment_memory_bytes', 'Memory in use', load('memoryBytes')),
    family('environment_memory_limit_bytes', 'Memory that it may use', load('memoryLimitBytes')),
    family('environment_idle_stop_seconds', 'Time until an idle VM stops itself', load('idleStopSeconds')),
    family('operation_duration_seconds', 'Duration of calls to the hub', durations, 'summary'),
    family('operation_failures_total', 'Calls that failed', failures),
  ].join('');
}

function family(short: string, help: string, points: Point[], type = short.endsWith('_total') ? 'counter' : 'gauge') {
  const name = `tmux_claude_${short}`;
  const lines = points.flatMap(([labels, value, suffix = '']) => {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}="${escaped(text)}"`);
    return value === undefined ? [] : `${name}${suffix}${pairs.length > 0 ? `{${pairs}}` : ''} ${value}\n`;
  });
  return `# HELP ${name} ${help}.\n# TYPE ${name} ${type}\n${lines.join('')}`;
}

function escaped(text: string): string {
  return text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n');
}
