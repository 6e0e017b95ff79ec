import type { Uses } from '../../hierarchy/services.ts';
import { Failure } from '../../platform/failure.ts';
import type { JsonObject } from '../../platform/json.ts';
import { describeProblem, type Problem } from '../../protocol/workflow.ts';
import { isForeignId, mayAccess, requireAccess } from './engine/access.ts';
import type { RunOptions } from './engine/run.ts';
import { stagesOf } from './engine/stages.ts';
import { Budget } from './expression/budget.ts';
import { placeholdersOf, render } from './expression/template.ts';
import { member } from './expression/values.ts';
import { didYouMean } from './format/did-you-mean.ts';
import { resolveInputs } from './format/inputs.ts';
import { outline } from './format/outline.ts';
import { readWorkflow } from './format/read.ts';
import type { Workflow } from './format/workflow.ts';

type Needs = Uses<'state' | 'roster'>;

export interface RunRequest {
  source: string;
  file: string;
  inputs: JsonObject;
  stages?: string[];
  /** An id, a name, or "latest". */
  instanceId?: string;
  /** As the operator's settings resolve it. */
  environment: string;
  network?: RunOptions['network'];
}

export type Prepared = ReturnType<typeof prepare>;

const SHOWN_PROBLEMS = 20;

/** Checks all that can be checked before a run starts. It changes nothing. */
export function prepare(services: Needs, request: RunRequest) {
  const { workflow, problems } = readWorkflow(request.source, request.file);
  if (!workflow) {
    const errors = problems.filter(({ severity }) => severity === 'error').slice(0, SHOWN_PROBLEMS);
    const message = [`${request.file} is not a valid workflow.`, ...errors.map(describeProblem)].join('\n');
    throw new Failure('invalid_argument', message, 'Correct it and try again. Nothing was started.');
  }
  const inputs = resolveInputs(workflow, request.inputs);
  const { environment, network } = request;
  const options: RunOptions = { inputs, environment, network, stages: checkStages(workflow, request.stages) };
  const bound = boundInstance(services, workflow, options, request.instanceId);
  if (bound) Object.assign(options, { bound: bound.id, environment: services.roster.hierarchyOf(bound).environment });
  const warnings = [...problems, ...checkInstances(services, workflow, options, request.file)];
  const stages = stagesOf({ workflow, options });
  return {
    workflow,
    options,
    warnings,
    stages,
    source: request.source,
    plan: () => plan({ ...workflow, stages }, inputs),
  };
}

function checkStages({ stages, fallsThrough, name }: Workflow, wanted: string[] | undefined): string[] | undefined {
  if (!wanted) return undefined;
  if (!fallsThrough) {
    const message = `The stages of ${name} choose their own order.`;
    throw new Failure('invalid_argument', message, 'Only those of a "workflow" list can be picked.');
  }
  const ids = stages.map(({ id }) => id);
  const stray = wanted.find((id) => !ids.includes(id));
  if (stray === undefined) return [...new Set(wanted)];
  const next = didYouMean(stray, ids) ?? `Its stages are ${ids.join(', ')}.`;
  throw new Failure('invalid_argument', `${name} has no stage "${stray}".`, next);
}

/** The operator may name any instance. The file may name only those within its reach. */
function boundInstance(services: Needs, { settings, name }: Workflow, options: RunOptions, given: string | undefined) {
  const { roster } = services;
  const { existing_instance, target_instance, use_existing_instance, bind_to_existing } = settings;
  const switches = [use_existing_instance, bind_to_existing];
  const named = [existing_instance, target_instance, ...switches].find(
    (value): value is string => typeof value === 'string' && !/^(true|false)$/.test(value),
  );
  const free = roster.all().filter(({ ready, errand, name }) => ready && !errand && !name?.startsWith('wf_'));
  const none = (what: string) =>
    new Failure('not_found', `${name} works with an existing instance, and ${what}.`, 'Name one with --instance ID.');

  if (given !== undefined) {
    const found = given === 'latest' && !roster.find(given) ? free.at(-1) : roster.get(given);
    if (found) return found;
    throw new Failure('not_found', 'No instance is running.', 'Leave out --instance to get a new one.');
  }
  if (named && roster.find(named)) return requireAccess(services, options, [], named);
  if (!named && switches.some((value) => String(value) === 'true')) {
    const latest = free.findLast((instance) => mayAccess(services, options, [], instance));
    if (latest) return latest;
    throw none('none is within its reach');
  }
  if (named && (settings.skip_spawn || settings.monitor_only || !isForeignId(named)))
    throw none(`there is no ${named}`);
  if (settings.skip_spawn || settings.monitor_only) throw none('names none');
  return undefined;
}

function checkInstances(services: Needs, { steps }: Workflow, options: RunOptions, file: string): Problem[] {
  const named = new Map<string, number>();
  for (const { params, line, action } of steps.values()) {
    const id = params.instance_id;
    if (typeof id === 'string' && placeholdersOf(id).length === 0 && !action.startsWith('git_') && !named.has(id))
      named.set(id, line);
  }
  return [...named].flatMap(([id, line]): Problem[] => {
    if (isForeignId(id) && !services.roster.find(id)) {
      const message = `There is no ${id}, so ${options.bound ?? "the run's own instance"} takes its place.`;
      return [{ severity: 'warning', file, line, column: 1, message }];
    }
    if (!services.roster.find(id))
      throw new Failure('not_found', `${file}:${line}: Instance not found: ${id}.`, 'See `tmux-claude ls`.');
    requireAccess(services, options, [], id);
    return [];
  });
}

function plan(workflow: Workflow, inputs: JsonObject): string[] {
  const get = (name: string) => (name === 'inputs' ? inputs : member(inputs, name));
  const scope = { get, knows: (name: string) => get(name) !== undefined, budget: new Budget(), warn: () => {} };
  const isKnown = (text: string) =>
    placeholdersOf(text).every(({ expression }) => expression?.names.every(scope.knows));
  return outline(workflow, (text) => (isKnown(text) ? render(text, scope) : text));
}
