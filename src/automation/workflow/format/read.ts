import { basename } from 'node:path';
import { asText, isObject, type JsonObject } from '../../../platform/json.ts';
import type { Problem } from '../../../protocol/workflow.ts';
import { stagePromptAction } from '../actions/prompts.ts';
import { actionOf, STAGE_PROMPT } from '../actions/table.ts';
import { placeholdersOf } from '../expression/template.ts';
import { checkField } from './check-field.ts';
import { type Path, Unreadable, YamlDocument } from './document.ts';
import { buildStep, readStep, readSteps } from './read-step.ts';
import { Reader } from './reader.ts';
import { fileSchema, inputSchema, settingsSchema, stagePrompt, stageSchema } from './schema.ts';
import type { Stage, Workflow } from './workflow.ts';

const stageOutline = stageSchema.pick({ id: true, name: true });

/** There is a workflow only if none of the problems is an error. */
export function readWorkflow(source: string, file: string): { workflow?: Workflow; problems: Problem[] } {
  const reader = new Reader(file, new YamlDocument(source));
  let workflow: Workflow | undefined;
  try {
    workflow = readFile(reader, reader.document.read());
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    reader.add('error', error.offset, error.message, error.suggestion);
  }
  const problems = reader.problems.toSorted((a, b) => a.line - b.line || a.column - b.column);
  return { problems, workflow: problems.some(({ severity }) => severity === 'error') ? undefined : workflow };
}

function readFile(reader: Reader, data: unknown): Workflow | undefined {
  const keys = reader.keys(data ?? {}, [], 'A workflow', Object.keys(fileSchema.shape));
  const top = keys && reader.check(fileSchema, keys, []);
  if (!top) return undefined;
  if ((top.stages === undefined) === (top.workflow === undefined)) {
    const message = 'A workflow needs either "stages" or a "workflow" list.';
    return void reader.error(['workflow'], message, 'Start from one of the examples in docs/examples.', 'key');
  }
  const given = reader.keys(top.settings, ['settings'], '"settings"', Object.keys(settingsSchema.shape)) ?? {};
  const settings = reader.check(settingsSchema, given, ['settings']);
  const inputs = Object.entries(top.inputs).flatMap(([name, value]) => {
    const path = ['inputs', name];
    const long = isObject(value) ? value : value === null ? { required: true } : { default: value };
    const declared = reader.keys(long, path, 'An input', Object.keys(inputSchema.shape)) ?? {};
    const input = reader.check(inputSchema, declared, path);
    return input ? [[name, input] as const] : [];
  });
  for (const name of Object.keys({ ...top.inputs, ...top.variables })) reader.names.add(name);
  checkField(reader, undefined, top.variables, ['variables']);

  const list = top.stages ? 'stages' : 'workflow';
  const read = top.stages ? readStage : readListed;
  const stages = (top[list] ?? []).map((value, index) => read(reader, value, [list, index]));
  checkFlow(reader, stages, list);
  for (const check of reader.later) check();
  return (
    settings && {
      name: top.name ?? basename(reader.file).replace(/\.ya?ml$/, ''),
      id: top.id,
      version: top.version && reader.document.spelling(['version']),
      settings,
      inputs: Object.fromEntries(inputs),
      variables: top.variables,
      stages: stages.flatMap((stage) => stage ?? []),
      fallsThrough: list === 'workflow',
      steps: reader.steps,
      names: reader.names,
      needs: new Set([...reader.steps.values()].flatMap((step) => actionOf(step).needs ?? [])),
    }
  );
}

function readStage(reader: Reader, value: unknown, path: Path): Stage | undefined {
  const keys = reader.keys(value, path, 'A stage', Object.keys(stageSchema.shape));
  if (!keys) return undefined;
  const outline = reader.check(stageOutline, keys, path);
  const said: JsonObject = Object.fromEntries(Object.entries(keys).filter(([key]) => key in stagePrompt.shape));
  const speaks = said.prompt !== undefined || said.trigger_keyword !== undefined;
  const first = speaks ? [buildStep(reader, { name: STAGE_PROMPT, action: stagePromptAction }, said, path)] : [];
  if (!speaks) reader.check(stagePrompt, said, path, true);
  checkField(reader, 'expression', keys.condition, [...path, 'condition']);
  const list = (key: string) => readSteps(reader, keys[key], [...path, key]);
  const lists = {
    steps: [...first, ...list('on_success')],
    onTimeout: list('on_timeout'),
    onFailure: list('on_failure'),
  };
  return outline && { ...outline, ...lists, line: reader.lineOf(path), condition: keys.condition };
}

/** An action of a `workflow` list is a stage of its own. */
function readListed(reader: Reader, value: unknown, path: Path): Stage | undefined {
  const step = readStep(reader, value, path);
  if (!step || !isObject(value)) return undefined;
  const { line, condition } = step;
  const id = String(value.id ?? `step_${Number(path[1]) + 1}`);
  step.condition = undefined;
  return { id, name: asText(value.name), line, condition, steps: [step], onTimeout: [], onFailure: [] };
}

function checkFlow(reader: Reader, stages: (Stage | undefined)[], list: 'stages' | 'workflow'): void {
  const ids = new Set<string>();
  for (const [index, stage] of stages.entries()) {
    if (stage && ids.has(stage.id))
      reader.error([list, index, 'id'], `There already is a stage "${stage.id}".`, 'Give this one another id.');
    if (stage) ids.add(stage.id);
  }
  const fixed = reader.jumps.filter(({ target }) => placeholdersOf(target).length === 0);
  for (const { path, target } of fixed) {
    if (ids.has(target) || stages.includes(undefined)) continue;
    const all = `The stages are ${[...ids].slice(0, 20).join(', ')}.`;
    reader.error(path, `There is no stage "${target}".`, reader.suggest(target, ids) ?? all);
  }
  if (list === 'workflow' || fixed.length < reader.jumps.length || reader.problems.some(isError)) return;
  const targets = new Set(fixed.map(({ target }) => target));
  for (const [index, stage] of stages.entries()) {
    if (!stage || index === 0 || targets.has(stage.id) || stages[index - 1]?.condition !== undefined) continue;
    const suggestion = `A stage does not lead to the next by itself. Add "next_stage: ${stage.id}" to an action.`;
    reader.warn([list, index, 'id'], `Nothing leads to the stage "${stage.id}".`, suggestion);
  }
}

function isError({ severity }: Problem): boolean {
  return severity === 'error';
}
