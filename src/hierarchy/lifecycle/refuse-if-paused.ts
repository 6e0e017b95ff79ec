import { Failure } from '../../platform/failure.ts';
import type { HierarchyRecord } from '../../state/store/records.ts';

export function refuseIfPaused({ id, paused }: HierarchyRecord): void {
  if (!paused) return;
  const next =
    paused.by === 'budget'
      ? `Raise its budget with \`tmux-claude budget ${id}\`.`
      : `Run \`tmux-claude resume ${id}\`.`;
  throw new Failure('wrong_state', `${id} is paused. ${paused.reason}`, next);
}
