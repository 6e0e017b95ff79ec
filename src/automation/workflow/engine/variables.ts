import { Failure } from '../../../platform/failure.ts';
import type { JsonObject } from '../../../platform/json.ts';
import { Budget } from '../expression/budget.ts';
import type { Scope } from '../expression/evaluate.ts';
import { asData, isRecord, member } from '../expression/values.ts';
import { LIMITS } from '../limits.ts';
import type { Run, StepScope } from './run.ts';

const MAX_WARNINGS = 100;

const ROOTS = new Map<string, (run: Run, stepScope: StepScope) => unknown>(
  Object.entries({
    vars: ({ memory }: Run, { names }: StepScope) => ({ ...memory.child('vars').values(), ...names }),
    actions: ({ memory }: Run, { outputs }: StepScope) =>
      Object.fromEntries([memory.child('actions'), ...outputs].flatMap((frame) => Object.entries(frame.values()))),
    stages: ({ memory }: Run) => memory.child('stages').values(),
    stage: ({ memory }: Run) => memory.child('stages').get(memory.get('stage') ?? ''),
    response: ({ memory }: Run) => memory.get('response'),
    inputs: ({ options }: Run) => options.inputs,
    env: ({ secrets }: Run) => secrets.env,
    settings: ({ workflow }: Run) => workflow.settings,
    workflow({ id, workflow, journal }: Run) {
      const { name, version } = workflow;
      return { id: workflow.id ?? id, name, version, run_id: id, start_time: Date.parse(journal.record.started) };
    },
    instance({ memory, services }: Run) {
      const found = services.roster.find(memory.get('current') ?? '');
      return found && { id: found.id, role: found.role, branch: found.place?.branch, path: found.place?.projectPath };
    },
  }),
);

/** A bare name is a loop's, a variable or an `output_var`, in that order, and only then one of the roots. */
export function scopeOf(run: Run, stepScope: StepScope, line: number): Scope {
  const { memory, workflow, journal, warned } = run;
  const get = (name: string): unknown => {
    if (Object.hasOwn(stepScope.names, name)) return stepScope.names[name];
    const frames = [...stepScope.outputs.toReversed(), memory.child('vars'), memory.child('actions')];
    const holder = frames.find((frame) => frame.get(name) !== undefined);
    if (holder) return holder.get(name);
    if (name === 'ctx' || name === 'context')
      return Object.fromEntries([...ROOTS].map(([root, read]) => [root, read(run, stepScope)]));
    return ROOTS.get(name === 'variables' ? 'vars' : name)?.(run, stepScope);
  };
  const warn = (message: string) => {
    const text = `Line ${line}: ${message}`;
    if (warned.has(text) || warned.size >= MAX_WARNINGS) return;
    warned.add(text);
    journal.log('warn', text);
  };
  return { get, warn, budget: new Budget(), knows: (name) => workflow.names.has(name) || get(name) !== undefined };
}

/** `a.b.c` sets a part of the variable `a`. */
export function setVariable({ memory }: Run, path: string, value: unknown): void {
  const [name = '', ...below] = path.replace(/^vars\./, '').split('.');
  if (!name || below.length > LIMITS.nesting)
    throw new Failure('invalid_argument', `"${path}" is no name for a variable.`, 'Use one such as "count".');
  const vars = memory.child('vars');
  vars.set(name, withPart(vars.get(name), below, asData(value)));
}

export function setOutput({ memory }: Run, { outputs }: StepScope, name: string, result: unknown): void {
  const value = asData(result);
  for (const frame of [memory.child('actions'), ...outputs.slice(-1)]) frame.set(name, value);
  if (memory.child('vars').get(name) !== undefined) memory.child('vars').set(name, value);
}

/** Adds to what `stage` and `stages.<id>` show. */
export function noteStage({ memory }: Run, fields: JsonObject): void {
  const [stages, id] = [memory.child('stages'), memory.get<string>('stage') ?? ''];
  stages.set(id, { ...stages.get<JsonObject>(id), ...fields });
}

function withPart(whole: unknown, [key, ...below]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  return { ...(isRecord(whole) ? whole : {}), [key]: withPart(member(whole, key), below, value) };
}
