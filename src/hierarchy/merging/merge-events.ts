import { log } from '../../platform/log.ts';
import { type Conflict, listConflicts } from '../../protocol/git.ts';
import { recordEvent } from '../../state/store/history.ts';
import type { Draft } from '../../state/store/state.ts';
import { whereIs } from '../messages/message-events.ts';
import type { Uses } from '../services.ts';
import type { Branch } from './branches.ts';

interface Merge {
  status: string;
  source: string;
  target: string;
  conflicts: Conflict[];
  message: string;
  commit?: string;
}

/** Records how a merge has ended. It has happened by now, so a store that cannot take the event does not fail it. */
export async function recordMerge(
  { state }: Uses<'state'>,
  { status, source, target, conflicts, message, commit }: Merge,
  about: { hierarchyId?: string; instanceId?: string },
): Promise<void> {
  if (status === 'up_to_date') return;
  const hasLanded = status === 'merged' || status === 'applied';
  const write = (draft: Draft) =>
    recordEvent(draft, {
      type: `merge.${hasLanded ? 'landed' : status}`,
      text: hasLanded ? message : `${source} was not merged into ${target}. ${message}`,
      environment: draft.get('hierarchies', about.hierarchyId ?? '')?.environment,
      ...about,
      data: {
        source,
        target,
        commit: commit ?? null,
        conflicts: conflicts.length > 0 ? listConflicts(conflicts) : null,
      },
    });
  await state.change(write).catch((error) => log('An event could not be stored', error));
}

/** Records an early warning: two branches that are still being worked on would not merge. */
export function recordConflictAhead(draft: Draft, one: Branch, other: Branch, conflicts: Conflict[]): void {
  const paths = listConflicts(conflicts);
  recordEvent(draft, {
    type: 'merge.conflict_ahead',
    text: `${one.name} and ${other.name} would conflict in ${paths}`,
    ...whereIs(draft, one.owner),
    data: { source: one.name, target: other.name, conflicts: paths },
  });
}
