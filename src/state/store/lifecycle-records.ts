import type { JsonObject } from '../../platform/json.ts';

// What is wanted of hierarchies and instances. Only hierarchy/lifecycle writes these.

export interface Pause {
  by: 'operator' | 'budget';
  reason: string;
  at: string;
  /** No message ends it. */
  hold?: boolean;
}

/** On a hierarchy that the emergency stop of that time holds. */
export interface EmergencyHold {
  at: string;
  /** Whether its environment ran, and so is to be started again when the stop is lifted. */
  wasUp: boolean;
}

export interface EmergencyStopRecord {
  /** It also tells one stop from another. */
  at: string;
  lifted?: true;
  /** The workflow runs that it holds, except for those in the hierarchies that a person has resumed since. */
  runs: string[];
  resumed: string[];
}

/** A removal that has been asked for. */
export interface Removal {
  force: boolean;
  /** Of the call that asked, with the further fields of its result, so that a repeat can be answered. */
  requestKey?: string;
  answer?: JsonObject;
}

/** Where an instance belongs. It holds no absolute path, so it is enough to rebuild the instance in another place. */
export interface Placement {
  environment: string;
  /** Its worktree or folder, relative to the workspace's. Null is the operator's own mounted checkout. */
  root: string | null;
  /** Where it works, relative to that. */
  folder: string;
  /** Claude Code's id for it, once it has started. */
  conversation?: string;
  /** Goes up whenever it is placed in another environment, and so tells it from a copy that was left behind. */
  generation: number;
}
