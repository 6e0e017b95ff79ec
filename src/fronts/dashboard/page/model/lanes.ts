import type { HistoryEvent } from '../../../../protocol/history.ts';
import type { Instance } from '../../view.ts';
import { byNumbers } from './tree.ts';

export interface Stretch {
  activity: string;
  from: number;
  /** Absent while it lasts. */
  to?: number;
}

export interface Lane {
  instanceId: string;
  hierarchyId?: string;
  environment?: string;
  stretches: Stretch[];
}

/** Who did what when, in the order of the tree. `events` are oldest first, and may lack the earliest ones. */
export function lanesOf(events: HistoryEvent[], instances: Instance[]): Lane[] {
  const lanes = new Map<string, Lane>();
  const start = Date.parse(events[0]?.at ?? '') || 0;
  const turn = ({ stretches }: Lane, at: number, activity?: string) => {
    const last = stretches.at(-1);
    if (last && last.to === undefined) last.to = at;
    if (activity) stretches.push({ activity, from: at });
  };

  for (const { type, at: time, instanceId, hierarchyId, environment, data } of events) {
    const at = Date.parse(time);
    if (type === 'hierarchy.paused' || type === 'environment.stopped') {
      const isHit = (lane: Lane) => (hierarchyId ? lane.hierarchyId === hierarchyId : lane.environment === environment);
      for (const lane of lanes.values()) if (isHit(lane) && !lane.stretches.at(-1)?.to) turn(lane, at, 'paused');
    }
    const isEnd = type === 'instance.terminated' || type === 'instance.spawn_failed';
    if (!instanceId || !(isEnd || type === 'instance.spawned' || type === 'instance.activity')) continue;
    const earlier = data?.previous ? [{ activity: `${data.previous}`, from: start }] : [];
    const lane = lanes.get(instanceId) ?? { instanceId, hierarchyId, environment, stretches: earlier };
    lanes.set(instanceId, lane);
    turn(lane, at, isEnd ? undefined : `${data?.activity ?? 'starting'}`);
  }
  for (const { instanceId, hierarchyId, activity, created } of instances) {
    const from = Math.max(start, Date.parse(created));
    if (!lanes.has(instanceId)) lanes.set(instanceId, { instanceId, hierarchyId, stretches: [{ activity, from }] });
  }
  const numbers = ({ instanceId }: Lane) => instanceId.replace(/^\D+/, '');
  return [...lanes.values()].sort((one, other) => byNumbers(numbers(one), numbers(other)));
}
