import * as z from 'zod';
import { Failure, toFailure } from '../../../platform/failure.ts';
import { runRounds } from '../engine/rounds.ts';
import type { StepScope } from '../engine/run.ts';
import { beforeStep } from '../engine/step-count.ts';
import { isCatchable } from '../engine/step-endings.ts';
import { scopeOf } from '../engine/variables.ts';
import { formula, holds } from '../expression/condition.ts';
import type { Scope } from '../expression/evaluate.ts';
import { interpolate } from '../expression/template.ts';
import { asData, isStepOutput, jsonOrText, toText } from '../expression/values.ts';
import { expression, steps, variableName } from '../format/schema.ts';
import { LIMITS, LimitReached } from '../limits.ts';
import { action } from './action.ts';

export const atOnce = z.int().min(1).max(LIMITS.concurrency);

const addingNames = (stepScope: StepScope, names: StepScope['names']) => ({
  ...stepScope,
  names: { ...stepScope.names, ...names },
});

export const controlActions = {
  conditional: action({
    description: 'Run one list of actions or another',
    input: z.object({
      condition: expression.optional(),
      if_true: steps.optional(),
      if_false: steps.optional(),
      conditions: z.array(z.unknown()).optional().describe('Cases of {condition, actions}. The first that holds runs'),
    }),
    oneOf: ['condition', 'conditions'],
    lists: ['if_true', 'if_false'],
    kinds: { condition: 'expression', conditions: 'expression' },
    async run({ condition = true, conditions }, { step, frame, scope, runSteps }) {
      const choice = frame.once('choice', () => {
        if (!holds(condition, scope)) return 'if_false';
        const index = conditions?.findIndex((each) => holds(each, scope));
        return index === undefined ? 'if_true' : index === -1 ? 'if_false' : String(index);
      });
      await runSteps(step.lists[choice] ?? [], frame.child('chosen'));
      return { condition, result: choice !== 'if_false', executed: step.lists[choice]?.length ?? 0 };
    },
  }),

  foreach: action({
    description: 'Run actions for each item of a list',
    input: z.object({
      items: expression.describe('A list, or an expression. Text is taken as JSON, or else line by line'),
      item_var: variableName.default('item'),
      actions: steps.default([]),
      continue_on_error: z.boolean().default(false),
      max_concurrent: atOnce.default(1),
    }),
    oneOf: ['actions'],
    lists: ['actions'],
    kinds: { items: 'expression' },
    declares: ({ item_var = 'item' }) => [item_var],
    async run({ items: given, item_var, continue_on_error, max_concurrent }, ctx) {
      const { run, step, frame, scope, stepScope } = ctx;
      const items = frame.once('items', () => listOf(given, scope));
      const keepsResults = step.outputVar !== undefined;
      const { completed, failed, results } = await runRounds(run, frame, {
        count: items.length,
        atOnce: max_concurrent,
        goesOn: continue_on_error,
        keepsResults,
        round(index, own) {
          const names = { [item_var]: items[index], _item: items[index], _index: index, _count: items.length };
          const outputs = max_concurrent > 1 ? [...stepScope.outputs, own.child('outputs')] : stepScope.outputs;
          return ctx.runSteps(
            step.lists.actions ?? [],
            own,
            { ...addingNames(stepScope, names), outputs },
            keepsResults,
          );
        },
      });
      return { processed: completed + failed, results, failed };
    },
  }),

  while_loop: action({
    description: 'Run actions as long as a condition holds',
    input: z.object({
      condition: expression,
      actions: steps.default([]),
      max_iterations: z.int().min(0).max(LIMITS.loopItems).default(100),
      break_on_error: z.boolean().optional().describe('true: a failure ends the loop. false: only its round'),
    }),
    oneOf: ['actions'],
    lists: ['actions'],
    kinds: { condition: 'expression' },
    async run({ condition, max_iterations, break_on_error }, { run, step, frame, stepScope, runSteps }) {
      const [results, keepsResults] = [frame.child('results'), step.outputVar !== undefined];
      for (;;) {
        await beforeStep(run);
        const [iterations, round] = [frame.get<number>('iterations') ?? 0, frame.child('round')];
        const inner = addingNames(stepScope, { _iteration: iterations });
        const isDue = round.once('due', () => holds(condition, scopeOf(run, inner, step.line)));
        if (!isDue || iterations >= max_iterations || frame.get('broken')) {
          if (isDue && !frame.get('broken'))
            run.journal.log('warn', `Line ${step.line}: The loop ends at max_iterations.`);
          return { iterations, completed: !isDue && !frame.get('broken'), results: Object.values(results.values()) };
        }
        const result = await runSteps(step.lists.actions ?? [], round, inner, keepsResults).catch((error) => {
          if (break_on_error === undefined || !isCatchable(error)) throw error;
          run.journal.log('warn', `${toFailure(error).message} Going on.`);
          frame.set('broken', break_on_error);
          return { success: false, error: toFailure(error).message };
        });
        if (keepsResults) results.set(String(iterations), asData(result));
        frame.drop('round');
        frame.count('iterations');
      }
    },
  }),

  try_catch: action({
    description: 'Run actions, and others if one of them fails',
    input: z.object({ try_actions: steps.default([]), catch_actions: steps.optional() }),
    oneOf: ['try_actions'],
    lists: ['try_actions', 'catch_actions'],
    async run(_input, { run, step, frame, stepScope, runSteps }) {
      const { try_actions: tried = [], catch_actions: handler = [] } = step.lists;
      try {
        const keepsResults = step.outputVar !== undefined;
        const round = (index: number, own: typeof frame) =>
          runSteps(tried.slice(index, index + 1), own, stepScope, keepsResults);
        const rounds = { count: tried.length, atOnce: 1, goesOn: false, keepsResults, round };
        if (frame.get('caught') === undefined)
          return { success: true, results: (await runRounds(run, frame.child('try'), rounds)).results };
      } catch (error) {
        if (!isCatchable(error)) throw error;
        frame.set('caught', toFailure(error).message);
        frame.drop('try');
      }
      const error = frame.get<string>('caught');
      await runSteps(handler, frame.child('catch'), addingNames(stepScope, { _error: error }));
      return { success: false, error, catch_executed: handler.length > 0 };
    },
  }),
};

function listOf(given: unknown, scope: Scope): unknown[] {
  const value = typeof given === 'string' ? formula(given)(scope) : interpolate(given, scope);
  const isText = typeof value === 'string' || isStepOutput(value);
  const items = isText ? listIn(toText(value)) : (value ?? []);
  if (value === undefined) scope.warn(`${given} has no value, so there are no items.`);
  if (!Array.isArray(items))
    throw new Failure('invalid_argument', '"items" is not a list.', 'For a map, use Object.entries(…).');
  if (items.length > LIMITS.loopItems)
    throw new LimitReached(`${items.length} items are over the limit of ${LIMITS.loopItems}.`, 'Use `run_script`.');
  return asData(items) as unknown[];
}

function listIn(text: string): unknown[] {
  const parsed = jsonOrText(text);
  if (Array.isArray(parsed)) return parsed;
  return text.split(/\r?\n/).filter((line) => line.trim() !== '');
}
