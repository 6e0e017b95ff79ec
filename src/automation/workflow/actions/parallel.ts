import * as z from 'zod';
import type { Frame } from '../engine/frame.ts';
import { awaitBackground, inBackground, runRounds } from '../engine/rounds.ts';
import type { Run, StepScope } from '../engine/run.ts';
import { mostSevere } from '../engine/step-endings.ts';
import { steps } from '../format/schema.ts';
import type { Step } from '../format/workflow.ts';
import { LIMITS, LimitReached } from '../limits.ts';
import { action } from './action.ts';
import { atOnce } from './control.ts';

/** A parallel block, as the journal keeps one that nothing waits for. */
interface Block {
  address: string;
  names: StepScope['names'];
  atOnce: number;
  goesOn: boolean;
}

type RunSteps = (steps: Step[], frame: Frame, stepScope: StepScope, keepsResult?: boolean) => Promise<unknown>;

const BACKGROUND_SCOPE: StepScope = { names: {}, outputs: [], isBackground: true };

export const parallelActions = {
  parallel: action({
    description: 'Run actions side by side',
    input: z.object({
      actions: steps.default([]),
      max_concurrent: atOnce.default(LIMITS.concurrency),
      wait_all: z.boolean().default(true).describe('false: go on at once, until a wait_all or the end of the run'),
      continue_on_failure: z.boolean().default(false),
    }),
    oneOf: ['actions'],
    lists: ['actions'],
    async run({ max_concurrent, wait_all, continue_on_failure }, { run, step, frame, stepScope, runSteps }) {
      const { address } = step;
      const block = { address, names: stepScope.names, atOnce: max_concurrent, goesOn: continue_on_failure };
      if (wait_all) {
        const ran = await runBlock(run, block, frame, stepScope, runSteps);
        return { ...ran, success: ran.failed === 0 };
      }
      frame.once('started', () => {
        const blocks = run.memory.child('background');
        if (blocks.children().length >= LIMITS.concurrency)
          throw new LimitReached(`${LIMITS.concurrency} blocks run in the background.`, 'Add a wait_all.');
        const name = String(run.memory.count('blocks'));
        blocks.child(name).set('block', block);
        inBackground(run, name, (own) => runBlock(run, block, own, BACKGROUND_SCOPE, runSteps));
        return true;
      });
      return { started: step.lists.actions?.length ?? 0, waiting: false };
    },
  }),

  wait_all: action({
    description: 'Wait for the parallel blocks that were started with wait_all: false',
    input: z.object({}),
    repeat: 'safe',
    async run(_input, { run, stepScope }) {
      if (stepScope.isBackground) throw new LimitReached('A background block cannot wait for itself.', 'Move it out.');
      const waited = run.background.size;
      const errors = await awaitBackground(run);
      if (errors.length > 0) throw mostSevere(errors);
      return { waited };
    },
  }),
};

/** Takes up the blocks that were running in the background when the run was last stored. */
export function restartBackground(run: Run, runSteps: RunSteps): void {
  for (const [name, frame] of run.memory.child('background').children()) {
    const block = frame.get<Block>('block');
    if (block && !frame.get('reported'))
      inBackground(run, name, (own) => runBlock(run, block, own, BACKGROUND_SCOPE, runSteps));
  }
}

function runBlock(run: Run, block: Block, frame: Frame, around: StepScope, runSteps: RunSteps) {
  const step = run.workflow.steps.get(block.address);
  const [branches, keepsResults] = [step?.lists.actions ?? [], step?.outputVar !== undefined];
  const stepScope = { ...around, names: block.names };
  const round = (index: number, own: Frame) => runSteps(branches.slice(index, index + 1), own, stepScope, keepsResults);
  return runRounds(run, frame, { ...block, count: branches.length, keepsResults, round });
}
