import { combine } from '../../protocol/tally.ts';
import type { UsageEvent } from '../../protocol/usage.ts';
import type { InstanceRecord } from '../../state/store/records.ts';
import type { Draft } from '../../state/store/state.ts';

/** No count ever falls, whatever an environment reports. */
export function applyUsage(
  draft: Draft,
  { id, hierarchyId }: Pick<InstanceRecord, 'id' | 'hierarchyId'>,
  { series, tallies }: UsageEvent,
): void {
  const { series: known = series, tallies: before = [], earlier = [] } = draft.get('usage', id) ?? {};
  const sums =
    known === series
      ? { earlier, tallies: combine([...before, ...tallies], Math.max) }
      : { earlier: combine([...earlier, ...before]), tallies };
  draft.put('usage', id, { instanceId: id, hierarchyId, series, ...sums });
}
