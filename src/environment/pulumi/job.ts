import { join } from 'node:path';
import type { FailureData } from '../../platform/failure.ts';

// What the hub asks of the process that runs Pulumi, and what it hears back.

export interface StackRef {
  name: string;
  /** Left out, the file backend under our home. */
  backendUrl?: string;
  /** Whether the user's own passphrase protects it, and not the one that we keep. */
  hasUserPassphrase: boolean;
}

export type Action<Spec = unknown> =
  | { verb: 'preview'; spec: Spec }
  /** With `targets`, only the resources whose URNs match them are changed. */
  | { verb: 'up'; spec: Spec; targets?: string[] }
  | { verb: 'destroy' }
  | { verb: 'unlock'; force: boolean };

export interface Job {
  /** Our folder for all that Pulumi keeps. */
  root: string;
  stack: StackRef;
  /** The name by which the user knows the VM or image. */
  subject: string;
  action: Action;
}

export interface Step {
  operation: string;
  type: string;
  name: string;
}

export interface Outcome {
  steps?: Step[];
  /** Who held the lock that was removed. */
  holder?: string;
}

export type Report = { progress: string } | { outcome: Outcome } | { failure: FailureData };

export function logFile({ root, stack }: Job): string {
  return join(root, 'logs', `${stack.name}.log`);
}
