import { shorten } from '../../../platform/shorten.ts';
import { findAction, STAGE_PROMPT } from '../actions/table.ts';
import { toText } from '../expression/values.ts';
import type { Step, Workflow } from './workflow.ts';

const SHOWN_CHARACTERS = 70;
const MAX_LINES = 1000;

/** What a run would do, a line for each stage and action. `fill` puts in what is known before it starts. */
export function outline({ stages }: Workflow, fill: (text: string) => string): string[] {
  const brief = (value: unknown) => shorten(fill(toText(value)).replace(/\s+/g, ' ').trim(), SHOWN_CHARACTERS);
  const indented = (lines: string[]) => lines.map((line) => `  ${line}`);
  const block = (title: string, steps: Step[]): string[] =>
    steps.length > 0 ? [`${title}:`, ...indented(steps.flatMap(describe))] : [];
  const describe = ({ action, params, lists, condition, outputVar, nextStage }: Step): string[] => {
    const cases = Array.isArray(params.conditions) ? params.conditions : [];
    const keyword = params.trigger_keyword ?? params.wait_for_keyword ?? params.wait_for;
    const main = Object.keys(findAction(action)?.action.input.shape ?? { prompt: true }).find((key) => key in params);
    const words = [
      action === STAGE_PROMPT ? (params.prompt ? 'prompt' : 'wait') : action,
      main && main !== 'conditions' && brief(params[main]),
      keyword && `(until ${brief(keyword)})`,
      condition !== undefined && `(if ${brief(condition)})`,
      outputVar && `as ${outputVar}`,
      nextStage && `then go to ${nextStage}`,
    ];
    const inner = Object.entries(lists).flatMap(([key, steps]) =>
      block(key in cases ? `if ${brief(cases[Number(key)])}` : key, steps),
    );
    return [words.filter(Boolean).join(' '), ...indented(inner)];
  };
  const lines = stages.flatMap(({ id, name, condition, steps, onTimeout, onFailure }) => [
    `${id}${name ? `: ${name}` : ''}${condition === undefined ? '' : ` (if ${brief(condition)})`}`,
    ...indented([...steps.flatMap(describe), ...block('on_timeout', onTimeout), ...block('on_failure', onFailure)]),
  ]);
  return lines.length > MAX_LINES ? [...lines.slice(0, MAX_LINES), `… and ${lines.length - MAX_LINES} more`] : lines;
}
