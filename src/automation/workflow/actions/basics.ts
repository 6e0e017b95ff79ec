import { setTimeout } from 'node:timers/promises';
import * as z from 'zod';
import { Failure } from '../../../platform/failure.ts';
import { logLevels } from '../../../protocol/workflow.ts';
import { recordEvent } from '../../../state/store/history.ts';
import { Jump } from '../engine/step-endings.ts';
import { setVariable } from '../engine/variables.ts';
import { memberAt, toNumber } from '../expression/values.ts';
import { anyValue, seconds, variableName } from '../format/schema.ts';
import { action } from './action.ts';

const stage = z.string().optional();

export const basicActions = {
  next_stage: action({
    description: 'Leave this stage for another',
    input: z.object({ stage_id: stage, next_stage: stage, target: stage }),
    oneOf: ['stage_id', 'next_stage', 'target'],
    run({ stage_id, next_stage, target }) {
      throw new Jump(stage_id ?? next_stage ?? target);
    },
  }),

  complete_workflow: action({
    description: 'End the run as completed',
    input: z.object({}),
    run() {
      throw new Jump();
    },
  }),

  fail: action({
    description: 'Fail with a message',
    input: z.object({ message: z.string().default('The workflow gave up.') }),
    run({ message }) {
      throw new Failure('wrong_state', message, '');
    },
  }),

  log: action({
    description: "Add a line to the run's log",
    input: z.object({ message: z.string(), level: z.enum([...logLevels, 'warning', 'success']).default('info') }),
    run({ message, level }, { run, frame }) {
      const known = level === 'warning' ? 'warn' : level === 'success' ? 'info' : level;
      if (frame.count('told') === 1) run.journal.log(known, `[WORKFLOW LOG] ${message.trimEnd()}`);
      return { message, level, timestamp: new Date().toISOString() };
    },
  }),

  notify: action({
    description: 'Log a message, and record it as the event workflow.notified',
    input: z.object({ message: z.string() }),
    async run({ message }, { run, frame }) {
      const { id: runId, journal } = run;
      const { environment, roots } = journal.record;
      if (frame.get('told')) return { notified: true, message };
      frame.set('told', true);
      journal.log('info', message);
      const event = { type: 'workflow.notified', text: journal.forDisplay(message), data: { runId } };
      await journal.store((draft) => recordEvent(draft, { ...event, environment, hierarchyId: roots[0] }));
      return { notified: true, message };
    },
  }),

  wait: action({
    description: 'Do nothing for a time',
    input: z.object({ seconds: seconds.optional(), duration: seconds.optional().describe('The same as seconds') }),
    repeat: 'safe',
    async run({ seconds, duration }, { run, frame, signal }) {
      const waited = seconds ?? duration ?? 1;
      const until = frame.once('until', () => Date.now() + waited * 1000);
      await run.journal.store();
      await setTimeout(Math.max(0, until - Date.now()), undefined, { signal });
      return { waited };
    },
  }),

  set_var: action({
    description: 'Set a variable',
    input: z.object({ name: variableName, value: anyValue }),
    declares: ({ name }) => [name],
    run({ name, value }, { run, frame }) {
      return frame.once('result', () => {
        setVariable(run, name, value);
        return { name, value };
      });
    },
  }),

  set_context: action({
    description: 'Set a variable, or a part of one, by a dotted path',
    input: z.object({ key: variableName, value: anyValue }),
    declares: ({ key }) => [key],
    run({ key, value }, { run, frame }) {
      return frame.once('result', () => {
        setVariable(run, key, value);
        return { key, value };
      });
    },
  }),

  increment_variable: action({
    description: 'Add to a variable',
    input: z.object({ name: variableName, value: z.number().default(1) }),
    declares: ({ name }) => [name],
    run({ name, value: step }, { run, frame }) {
      return frame.once('result', () => {
        const value = toNumber(memberAt(run.memory.child('vars').values(), name.replace(/^vars\./, '')) ?? 0) + step;
        if (Number.isNaN(value)) throw new Failure('invalid_argument', `${name} is not a number.`, 'Set it to one.');
        setVariable(run, name, value);
        return { name, value };
      });
    },
  }),
};
