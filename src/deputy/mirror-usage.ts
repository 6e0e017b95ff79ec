import type { DelegationRecord } from '../store/delegation-records.ts';
import type { Draft } from '../store/state.ts';
import { owns } from './mirror.ts';
import type { HierarchyReport } from './protocol.ts';

/** Puts what a hierarchy has used into the host's own accounts, where it outlives the deputy. */
export function mirrorUsage(draft: Draft, owner: DelegationRecord, { usage, running }: HierarchyReport): void {
  const differs = (a: unknown, b: unknown) => JSON.stringify(a) !== JSON.stringify(b);
  for (const { instanceId, tallies } of usage.filter((each) => owns(owner, each.instanceId))) {
    const record = { instanceId, hierarchyId: owner.id, series: '', tallies, earlier: [] };
    if (differs(record, draft.get('usage', instanceId))) draft.put('usage', instanceId, record);
  }
  const account = draft.get('accounts', owner.id);
  if (!account || !running) return;
  const now = { ...account, name: owner.name, running };
  if (differs(now, account)) draft.put('accounts', owner.id, now);
}
