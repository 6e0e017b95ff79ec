import { asText, isObject, type JsonObject } from '../../../platform/json.ts';
import type { Action } from '../actions/action.ts';
import { actions, findAction } from '../actions/table.ts';
import { checkField } from './check-field.ts';
import type { Path } from './document.ts';
import type { Reader } from './reader.ts';
import { stepSchema } from './schema.ts';
import type { Step } from './workflow.ts';

const COMMON_KEYS = Object.keys(stepSchema.shape);

export function readSteps(reader: Reader, value: unknown, path: Path): Step[] {
  if (value === undefined || value === null) return [];
  if (Array.isArray(value)) return value.flatMap((item, index) => readStep(reader, item, [...path, index]) ?? []);
  reader.error(path, `"${String(path.at(-1))}" must be a list of actions.`, 'Start each with "- action:".');
  return [];
}

export function readStep(reader: Reader, value: unknown, path: Path): Step | undefined {
  if (!isObject(value)) return void reader.error(path, 'An action must be a map.', 'Start it with "- action:".');
  const { action: named, ...rest } = value;
  const [short, ...others] = Object.keys(value);
  const isShort = named === undefined && short !== undefined && others.length === 0;
  const name = isShort ? short : asText(named);
  if (name === undefined) return void reader.error(path, '"action" is required.', 'Add one, such as "action: log".');
  const found = findAction(name);
  if (!found) {
    const suggestion =
      name === 'database'
        ? "Call the database's own client with run_script."
        : (reader.suggest(name, Object.keys(actions)) ?? `The actions are ${Object.keys(actions).join(', ')}.`);
    return void reader.error([...path, 'action'], `There is no action "${name}".`, suggestion);
  }
  if (!isShort) return buildStep(reader, found, rest, path);
  // `- goto: stage` and `- log: {message: …}`
  const given = value[name] ?? {};
  const [main = ''] = Object.keys(found.action.input.shape);
  const key = Array.isArray(given) && found.name === 'conditional' ? 'conditions' : main;
  return buildStep(reader, found, isObject(given) ? given : { [key]: given }, [...path, name]);
}

export function buildStep(
  reader: Reader,
  found: { name: string; action: Action },
  given: JsonObject,
  path: Path,
): Step {
  const { name, action } = found;
  const own = Object.keys(action.input.shape);
  const all = reader.keys(given, path, name, [...own, ...COMMON_KEYS]) ?? {};
  const pick = (wanted: (key: string) => boolean) =>
    Object.fromEntries(Object.entries(all).filter(([key]) => wanted(key)));
  const params = pick((key) => own.includes(key) && !action.lists?.includes(key));
  const common = reader.check(
    stepSchema,
    pick((key) => !own.includes(key)),
    path,
  );
  const lists = (action.lists ?? []).map((key): [string, Step[]] => [key, readSteps(reader, all[key], [...path, key])]);
  const hasList = (key: string) => own.includes(key) && action.lists?.includes(key);
  const outline = Object.keys(all).flatMap((key) => (hasList(key) ? [[key, []]] : []));
  reader.check(action.input, { ...params, ...Object.fromEntries(outline) }, path, true);

  const step: Step = {
    address: path.join('.'),
    line: reader.lineOf(path),
    action: name,
    params,
    lists: Object.fromEntries(lists),
    condition: common?.condition,
    outputVar: common?.output_var,
    onFailure: common?.on_failure,
    nextStage: common?.next_stage,
    idempotent: common?.idempotent,
  };
  const missing = action.oneOf?.every((key) => all[key] === undefined) && action.oneOf;
  if (missing) reader.error(path, `${name} needs "${missing.join('" or "')}".`, `Add "${missing[0]}: …".`);
  if (name === 'conditional' && Array.isArray(params.conditions)) readCases(reader, step, params.conditions, path);

  reader.steps.set(step.address, step);
  for (const declared of [step.outputVar, ...(action.declares?.(params) ?? [])])
    if (typeof declared === 'string') reader.names.add(declared.replace(/^vars\./, '').replace(/\..*/, ''));
  for (const key of ['next_stage', 'stage_id', 'target']) {
    const isJump = key === 'next_stage' || name === 'next_stage';
    if (isJump && all[key] !== undefined) reader.jumps.push({ path: [...path, key], target: String(all[key]) });
  }
  checkField(reader, 'expression', step.condition, [...path, 'condition']);
  for (const [key, value] of Object.entries(params))
    if (key !== 'conditions') checkField(reader, action.kinds?.[key], value, [...path, key]);
  return step;
}

/** `conditions` becomes a list of conditions, and a list of actions for each. */
function readCases(reader: Reader, step: Step, cases: unknown[], path: Path): void {
  step.params.conditions = cases.map((given, index) => {
    const at = [...path, ...(path.at(-1) === 'conditional' ? [] : ['conditions']), index];
    const { condition = true, actions } = reader.keys(given, at, 'A case', ['condition', 'actions']) ?? {};
    checkField(reader, 'expression', condition, [...at, 'condition']);
    step.lists[index] = readSteps(reader, actions, [...at, 'actions']);
    return condition;
  });
}
