import type { JsonObject } from '../../../platform/json.ts';
import type { InputDeclaration, Settings } from './schema.ts';

// A workflow once it is read. Both dialects come to this.

export interface Step {
  /** Its path in the file. */
  address: string;
  line: number;
  action: string;
  /** As written, with its placeholders. */
  params: JsonObject;
  lists: Record<string, Step[]>;
  condition?: unknown;
  outputVar?: string;
  onFailure?: string;
  nextStage?: string;
  idempotent?: boolean;
}

export interface Stage {
  id: string;
  name?: string;
  line: number;
  condition?: unknown;
  /** Its prompt, if it has one, and then `on_success`. */
  steps: Step[];
  onTimeout: Step[];
  onFailure: Step[];
}

export interface Workflow {
  name: string;
  id?: string;
  version?: string;
  settings: Settings;
  inputs: Record<string, InputDeclaration>;
  variables: JsonObject;
  stages: Stage[];
  /** In a `workflow` list, one stage leads to the next by itself. */
  fallsThrough: boolean;
  /** Every action, by its address. */
  steps: Map<string, Step>;
  /** The variables that it can have. */
  names: Set<string>;
  needs: Set<'environment' | 'agents'>;
}

export const ROOT_NAMES = [
  ...['workflow', 'settings', 'stage', 'stages', 'actions', 'vars', 'variables', 'inputs', 'instance', 'env'],
  ...['response', 'ctx', 'context', '_item', '_index', '_count', '_iteration', '_error'],
];
