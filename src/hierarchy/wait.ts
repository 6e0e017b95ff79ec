import type { InstanceRecord } from '../store/records.ts';
import type { Caller } from './access.ts';
import type { Services } from './services.ts';

export const waitReasons = ['settled', 'attention', 'message', 'timeout'] as const;
export type WaitReason = (typeof waitReasons)[number];

export interface WaitRequest {
  caller: Caller;
  ids: string[];
  mode: 'all' | 'any';
  timeoutMs: number;
  signal: AbortSignal;
}

/** Messages that have ended a wait. Their consumption shows in the transcript a moment late, and must not end the next. */
const announced = new WeakSet<object>();

/** Resolves with why the wait ended, and what `describe` saw at that moment. */
export async function waitFor<T>(
  services: Services,
  request: WaitRequest,
  describe: () => T,
): Promise<[WaitReason, T]> {
  const { state, roster, reporter } = services;
  const { caller, ids, mode, timeoutMs, signal } = request;
  const standings = () =>
    ids.map((id) => {
      const instance = roster.find(id);
      return instance ? roster.standing(instance) : 'attention';
    });
  const freshMessages = () => (caller ? roster.messages(caller.id) : []).filter((m) => m.accepted && !announced.has(m));
  const reasonNow = (): WaitReason | undefined => {
    const now = standings();
    if (mode === 'all' ? now.every((standing) => standing === 'settled') : now.includes('settled')) return 'settled';
    if (now.includes('attention')) return 'attention';
    return freshMessages().length > 0 ? 'message' : undefined;
  };
  const look = () => {
    const reason = reasonNow();
    return reason && conclude(reason);
  };
  const conclude = (reason: WaitReason) => {
    for (const message of freshMessages()) announced.add(message);
    const isTold = (child: InstanceRecord) => ids.includes(child.id) && roster.standing(child) !== 'working';
    return { reason, seen: describe(), told: caller ? roster.children(caller.id).filter(isTold) : [] };
  };

  const release = caller && reporter.leaveToWait(caller.id, ids);
  try {
    const { reason, seen, told } = (await state.changes.until(look, { timeoutMs, signal })) ?? conclude('timeout');
    await state.change((draft) => reporter.markTold(draft, told));
    return [reason, seen];
  } finally {
    release?.();
  }
}
