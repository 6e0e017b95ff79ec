import * as z from 'zod';
import * as fields from '../../../protocol/fields.ts';
import { workspaceModes } from '../../../protocol/vocabulary.ts';
import { LIMITS } from '../limits.ts';

// The keys of a workflow file, apart from those of each action.

export const seconds = z.number().min(0).max(LIMITS.timeoutSeconds);
export const timeout = seconds.min(0.01).describe('In seconds');
export const steps = z.array(z.unknown());
export const anyValue = z.unknown().refine((value) => value !== undefined);
export const expression = anyValue;
export const texts = z.record(z.string(), z.string());
export const keyword = z.string().min(1).max(2000).describe('Text that the reply must hold. "A|B" takes either');
export const workspaceMode = z.enum(workspaceModes);
export const variableName = z.string().min(1).max(200);
const stageId = z.string().min(1).max(200);

export const settingsSchema = z.object({
  timeout: timeout.default(300).describe('Seconds to wait for a reply'),
  instance_role: fields.role.default('specialist'),
  workspace_mode: workspaceMode.default('isolated').describe('Of the instances that actions spawn'),
  context: fields.text.default('').describe("The standing brief of the stages' instances"),
  model: fields.word.optional(),
  cleanup_instances: z.boolean().optional().describe('true: take instances down after a failure too. false: never'),
  max_steps: z.int().min(1).max(10_000_000).default(100_000).describe('Stages and actions in one run'),
  max_prompts: z.int().min(1).max(1_000_000).default(1000),
  existing_instance: fields.instanceId.optional().describe('Work with this instance, in its folder'),
  target_instance: fields.instanceId.optional().describe('The same as existing_instance'),
  use_existing_instance: z.union([z.boolean(), z.string()]).optional().describe('An id, or true for the latest'),
  bind_to_existing: z.union([z.boolean(), z.string()]).optional().describe('The same as use_existing_instance'),
  skip_spawn: z.boolean().default(false).describe('Refuse to start without an existing instance'),
  monitor_only: z.boolean().default(false).describe("Send no stage's prompt; only wait for its keyword"),
  poll_interval: z.number().optional().describe('Ignored: nothing polls'),
  useTaskIds: z.boolean().optional().describe("Ignored: a prompt's echo never counts"),
});
export type Settings = z.output<typeof settingsSchema>;

const inputTypes = ['string', 'number', 'integer', 'boolean', 'array', 'object'] as const;
export const inputSchema = z.object({
  description: z.string().optional(),
  required: z.boolean().default(false),
  default: z.unknown().optional(),
  type: z.enum(inputTypes).optional(),
  enum: z.array(z.unknown()).optional(),
});
export type InputDeclaration = z.output<typeof inputSchema>;

export const fileSchema = z.object({
  name: z.string().max(200).optional(),
  id: z.string().max(200).optional(),
  version: z.string().max(200).optional(),
  description: z.string().optional(),
  settings: z.record(z.string(), z.unknown()).default({}),
  inputs: z.record(z.string(), z.unknown()).default({}),
  variables: z.record(z.string(), z.unknown()).default({}),
  action_templates: z.unknown().optional().describe('A place for YAML anchors'),
  stages: steps.min(1).optional().describe('The first one starts; the others are reached by next_stage'),
  workflow: steps.min(1).optional().describe('In place of stages: actions that run in order'),
});

/** What a stage says to an instance. */
export const stagePrompt = z.object({
  prompt: z.string().optional(),
  trigger_keyword: keyword.optional(),
  timeout: timeout.optional(),
  instance_id: fields.instanceId.optional(),
  instance_role: fields.role.optional(),
  workspace_mode: workspaceMode.optional(),
});

export const stageSchema = z.object({
  id: stageId,
  name: z.string().max(200).optional(),
  description: z.string().optional(),
  condition: z.unknown().optional().describe('If false, the stage is skipped for the one after it'),
  ...stagePrompt.shape,
  on_success: steps.optional(),
  on_timeout: steps.optional(),
  on_failure: steps.optional(),
});

/** The keys that any action takes. */
export const stepSchema = z.object({
  id: stageId.optional().describe('In a `workflow` list, what goto names'),
  name: z.string().max(200).optional(),
  description: z.string().optional(),
  condition: z.unknown().optional().describe('If false, the action is skipped'),
  output_var: variableName.optional(),
  on_failure: z.enum(['continue', 'retry_once', 'abort', 'stop', 'fail']).optional(),
  next_stage: stageId.optional().describe('Where to go once the action is done'),
  idempotent: z.boolean().optional().describe('It may run again unasked, if it is cut off'),
});
