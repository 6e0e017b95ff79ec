import { Failure, type FailureData, toFailure } from '../../../platform/failure.ts';
import type { StageState } from '../../../protocol/workflow.ts';
import { holds } from '../expression/condition.ts';
import { interpolate } from '../expression/template.ts';
import { didYouMean } from '../format/did-you-mean.ts';
import type { Stage } from '../format/workflow.ts';
import type { Run, StepScope } from './run.ts';
import { beforeStep, countStep } from './step-count.ts';
import { isCatchable, Jump, StepFailure } from './step-endings.ts';
import { runSteps } from './steps.ts';
import { noteStage, scopeOf, setVariable } from './variables.ts';

const TOP: StepScope = { names: {}, outputs: [] };

/** The stages of a run, which `options.stages` may have narrowed. */
export function stagesOf({ workflow, options }: Pick<Run, 'workflow' | 'options'>): Stage[] {
  return options.stages?.flatMap((id) => workflow.stages.find((stage) => stage.id === id) ?? []) ?? workflow.stages;
}

/** Resolves when the workflow has completed. */
export async function runStages(run: Run): Promise<void> {
  const { memory, workflow } = run;
  const stages = stagesOf(run);
  if (memory.get('stage') === undefined) begin(run, stages[0]);
  while (!memory.get('over')) {
    await beforeStep(run);
    const index = stages.findIndex(({ id }) => id === memory.get('stage'));
    const [stage, following] = [stages[index] as Stage, stages[index + 1]];
    const frame = memory.child('visit');
    const isDue = frame.once('due', () => enter(run, stage));
    const jump = isDue ? await visit(run, stage) : undefined;
    const next = jump ? jump.stageId : !isDue || workflow.fallsThrough ? following?.id : undefined;
    if (next !== undefined && !stages.some(({ id }) => id === next)) {
      const ids = stages.map(({ id }) => id);
      const advice = didYouMean(next, ids) ?? `The stages are ${ids.join(', ')}.`;
      throw new Failure('not_found', `${stage.id} leads to the stage "${next}", which this run does not have.`, advice);
    }
    if (isDue && !frame.get('trouble')) markStage(run, 'completed');
    memory.drop('visit');
    memory.set(next === undefined ? 'over' : 'stage', next ?? true);
    countStep(run);
  }
}

export function markStage(run: Run, status: StageState['status']): void {
  const id = run.memory.get<string>('stage');
  noteStage(run, { status, end_time: status === 'running' ? null : Date.now() });
  const stages = run.journal.record.stages.map((stage) => (stage.id === id ? { ...stage, status } : stage));
  run.journal.note({ stage: id, stages });
}

function begin(run: Run, first: Stage | undefined): void {
  const { memory, workflow, options } = run;
  for (const [name, value] of Object.entries(options.inputs)) memory.child('vars').set(name, value);
  for (const [name, value] of Object.entries(workflow.variables))
    if (!Object.hasOwn(options.inputs, name)) setVariable(run, name, interpolate(value, scopeOf(run, TOP, 1)));
  memory.set('stage', first?.id);
}

function enter(run: Run, { id, name, condition, line }: Stage): boolean {
  const isDue = holds(condition ?? true, scopeOf(run, TOP, line));
  noteStage(run, { id, name: name ?? id, start_time: Date.now() });
  markStage(run, isDue ? 'running' : 'skipped');
  run.journal.log('info', `Stage ${id}${name ? `: ${name}` : ''}${isDue ? '' : ' (skipped)'}`);
  return isDue;
}

/** A handler that goes to another stage, or completes the workflow, has dealt with the trouble. */
async function visit(run: Run, stage: Stage): Promise<Jump | undefined> {
  const frame = run.memory.child('visit');
  const untilJump = (running: Promise<unknown>) =>
    running.then(
      () => undefined,
      (error) => (error instanceof Jump ? error : Promise.reject(error)),
    );
  try {
    if (!frame.get('trouble')) return await untilJump(runSteps(run, stage.steps, frame.child('steps'), TOP));
  } catch (error) {
    if (!isCatchable(error)) throw error;
    const { code, message } = frame.set('trouble', toFailure(error).toJSON());
    markStage(run, code === 'timeout' ? 'timed_out' : 'failed');
    if (stage.onTimeout.length + stage.onFailure.length > 0) run.journal.log('warn', message);
  }
  const failure = frame.get<FailureData>('trouble') as FailureData;
  const handler = failure.code === 'timeout' && stage.onTimeout.length > 0 ? stage.onTimeout : stage.onFailure;
  const stepScope = { ...TOP, names: { _error: failure.message } };
  const jump = await untilJump(runSteps(run, handler, frame.child('handler'), stepScope));
  if (jump) return jump;
  frame.set('handled', true);
  throw new StepFailure(failure);
}
