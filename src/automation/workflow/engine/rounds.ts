import { toFailure } from '../../../platform/failure.ts';
import { asData } from '../expression/values.ts';
import type { Frame } from './frame.ts';
import type { Run } from './run.ts';
import { isCatchable, Jump, mostSevere } from './step-endings.ts';

export interface Rounds {
  count: number;
  atOnce: number;
  /** Whether a failure is only counted. */
  goesOn: boolean;
  keepsResults: boolean;
  round(index: number, frame: Frame): Promise<unknown>;
}

/** Runs numbered rounds, some at once. After a failure or a jump none starts, and those that run are seen to their end. */
export async function runRounds(run: Run, frame: Frame, { count, atOnce, goesOn, keepsResults, round }: Rounds) {
  const [open, results] = [frame.child('open'), frame.child('results')];
  const leftOpen = Object.values(open.values<number>()).sort((a, b) => a - b);
  const endings: unknown[] = [];
  const take = () => {
    const next = frame.get<number>('started') ?? 0;
    if (leftOpen.length > 0 || endings.length > 0 || next >= count) return leftOpen.shift();
    frame.count('started');
    return open.set(String(next), next);
  };
  const close = (index: number, tally: 'completed' | 'failed', result: unknown) => {
    if (keepsResults) results.set(String(index), asData(result));
    frame.count(tally);
    open.drop(index);
    open.set(String(index), undefined);
  };
  const work = async () => {
    for (let index = take(); index !== undefined; index = take()) {
      try {
        await run.journal.storeIfDue();
        close(index, 'completed', await round(index, open.child(index)));
      } catch (error) {
        if (goesOn && isCatchable(error)) {
          run.journal.log('warn', `${toFailure(error).message} Going on.`);
          close(index, 'failed', { success: false, error: toFailure(error).message });
        } else endings.push(error);
      }
    }
  };
  await Promise.all(
    Array.from({ length: Math.min(atOnce, count) }, () => work().catch((error) => endings.push(error))),
  );
  if (endings.length > 0) throw mostSevere(endings);
  return {
    completed: frame.get<number>('completed') ?? 0,
    failed: frame.get<number>('failed') ?? 0,
    results: keepsResults ? Array.from({ length: count }, (_, index) => results.get(String(index))) : [],
  };
}

/** Keeps track of work that the run does not wait for until `awaitBackground`. */
export function inBackground(run: Run, name: string, work: (frame: Frame) => Promise<unknown>): void {
  const frames = run.memory.child('background');
  const done = () => void frames.drop(name);
  const failed = (error: unknown) => (error instanceof Jump ? done() : error);
  run.background.set(name, work(frames.child(name)).then(done, failed));
}

/** Resolves with the errors, each of which is given only once. */
export async function awaitBackground(run: Run): Promise<unknown[]> {
  const errors: unknown[] = [];
  for (const [name, ending] of run.background) {
    const error = await ending;
    if (!run.background.delete(name) || error === undefined) continue;
    if (isCatchable(error)) run.memory.child('background').child(name).set('reported', true);
    errors.push(error);
  }
  return errors;
}
