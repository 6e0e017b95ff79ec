import { type Conflict, listConflicts } from '../../protocol/git.ts';
import { SERVER_NAME } from '../../protocol/vocabulary.ts';
import type { Draft } from '../../state/store/state.ts';
import type { MessageQueue } from '../messages/message-queue.ts';
import type { Branch } from './branches.ts';
import { recordConflictAhead } from './merge-events.ts';

export interface TrialResult {
  one: Branch;
  other: Branch;
  /** All that git reports. */
  reported: Conflict[];
  /** Those of them that the two have caused themselves, and not inherited from their parent. */
  conflicts: Conflict[];
}

/** What one look at the branch `own` has found. */
export interface ConflictCheck {
  own: Branch;
  parent: Branch | undefined;
  verdicts: TrialResult[];
  /** Branches that a run has yet to merge. Their instances may be gone, and then they have no verdict. */
  due: string[];
}

/** Tells parents of the conflicts of `own` that they have not heard of, and forgets those that are over. */
export function warn(draft: Draft, messageQueue: MessageQueue, { own, parent, verdicts, due }: ConflictCheck): void {
  const warnedOf = (id = '') => draft.get('instances', id)?.warned ?? [];
  const keep = (id = '', stays: (entry: { path: string; with: string }) => boolean) => {
    if (!warnedOf(id).every(stays)) draft.patch('instances', id, { warned: warnedOf(id).filter(stays) });
  };
  const has = (conflicts: Conflict[], wanted: string) => conflicts.some(({ path }) => path === wanted);
  // Once a sibling is merged, the same conflict stands against the parent. It is not over then, and no news.
  const stands = (path: string) => verdicts.some(({ reported }) => has(reported, path));
  const isOnItsWay = (name: string) => due.includes(name) && !verdicts.some(({ other }) => other.name === name);
  keep(own.ownerId, (entry) => stands(entry.path) || isOnItsWay(entry.with));

  for (const { other, reported, conflicts } of verdicts) {
    keep(other.ownerId, (entry) => entry.with !== own.name || has(reported, entry.path));
    const isAbove = other.name === parent?.name;
    const isBelow = other.parentId !== own.parentId && !isAbove;
    const recipient = isBelow ? other.parentId : own.parentId;
    // One that was removed during the look has taken its record of warnings with it.
    const sides = (isAbove ? [own] : isBelow ? [other] : [own, other]).filter(({ ownerId = '' }) =>
      draft.get('instances', ownerId),
    );
    const fresh = conflicts.filter(({ path }) =>
      sides.some(({ ownerId }) => !warnedOf(ownerId).some((entry) => entry.path === path)),
    );
    if (fresh.length === 0 || !recipient || !draft.get('instances', recipient)) continue;

    const text =
      `Conflict ahead: the work of ${own.ownerId} and of ${other.ownerId} does not merge in ${listConflicts(fresh)}. ` +
      'You can steer one of them now, or merge the first and let `git_resolve` settle the second.';
    recordConflictAhead(draft, own, other, fresh);
    messageQueue.post(draft, { instanceId: recipient, from: SERVER_NAME, text });
    for (const side of sides) {
      const entries = fresh.map(({ path }) => ({ path, with: side === own ? other.name : own.name }));
      draft.patch('instances', side.ownerId ?? '', { warned: [...warnedOf(side.ownerId), ...entries] });
    }
  }
}
