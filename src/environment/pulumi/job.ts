import { join } from 'node:path';
import type { FailureData } from '../../platform/failure.ts';
import type { VmSpec } from '../providers/gcp/component/args.ts';

// What the hub asks of the process that runs Pulumi, and what it hears back.

export interface StackRef {
  /** It carries the store's id. A VM has the same name in the cloud. */
  name: string;
  /** Left out, the file backend under our home. */
  backendUrl?: string;
  /** Whether the user's own passphrase protects it, and not the one that we keep. */
  hasUserPassphrase: boolean;
}

export interface ImageSpec {
  name: string;
  project: string;
  owner: string;
  sourceDisk: string;
  description?: string;
}

export type Program = { vm: VmSpec } | { image: ImageSpec };

export type Action =
  | { verb: 'preview'; program: Program }
  | { verb: 'up'; program: Program; firewallOnly?: boolean }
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
