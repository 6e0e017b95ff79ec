import { LimitReached } from '../limits.ts';
import type { Run } from './run.ts';

export async function beforeStep({ journal, signal, workflow }: Run): Promise<void> {
  await journal.storeIfDue();
  signal.throwIfAborted();
  const { max_steps } = workflow.settings;
  if (journal.record.steps < max_steps) return;
  const next = 'Look for a loop that never ends, or raise "settings.max_steps".';
  throw new LimitReached(`The run has reached its limit of ${max_steps} steps.`, next);
}

export function countStep({ journal }: Run): void {
  journal.note({ steps: journal.record.steps + 1 });
}
