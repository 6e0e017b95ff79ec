import type { Step } from '../format/workflow.ts';
import type { Action } from './action.ts';
import { basicActions } from './basics.ts';
import { controlActions } from './control.ts';
import { dataActions } from './data.ts';
import { fileActions } from './files.ts';
import { generateData } from './generate-data.ts';
import { gitActions } from './git.ts';
import { instanceActions } from './instances.ts';
import { networkActions } from './network.ts';
import { parallelActions } from './parallel.ts';
import { promptActions, stagePromptAction } from './prompts.ts';
import { runScript } from './run-script.ts';
import { transform } from './transform.ts';

export const actions: Record<string, Action> = {
  ...basicActions,
  ...controlActions,
  ...parallelActions,
  ...promptActions,
  ...instanceActions,
  run_script: runScript,
  ...fileActions,
  ...networkActions,
  transform,
  ...dataActions,
  generate_data: generateData,
  ...gitActions,
};

/** tmux-claude-mcp-server's other names for the same actions. */
export const aliases: Record<string, string> = {
  goto: 'next_stage',
  set_variable: 'set_var',
  read_output: 'read',
  list_instances: 'list',
};

/** What a stage's own `prompt` and `trigger_keyword` become. No file can name it. */
export const STAGE_PROMPT = 'stage';

export function findAction(given: string): { name: string; action: Action } | undefined {
  const name = (Object.hasOwn(aliases, given) && aliases[given]) || given;
  const action = Object.hasOwn(actions, name) ? actions[name] : undefined;
  return action && { name, action };
}

export function actionOf({ action }: Step): Action {
  return actions[action] ?? stagePromptAction;
}
