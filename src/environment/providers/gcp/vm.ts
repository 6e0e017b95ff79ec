import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from '../../../platform/failure.ts';
import { readObjectIfPresent, writePrivateFile } from '../../../platform/files/private-file.ts';
import type { VmSettings } from '../../../protocol/vm-fields.ts';
import type { Action, Outcome, StackRef } from '../../pulumi/job.ts';
import type { Address } from '../provider.ts';
import type { VmSpec } from './component/args.ts';
import { Compute, type Instance } from './google/compute.ts';
import type { Variables } from './google/variables.ts';
import { OWNER_LABEL, type Vertex } from './labels.ts';
import { runStack, type StackSpec } from './stack.ts';

/** The hub and the client that a call on VMs is made for. */
export interface CloudContext {
  /** The hub's state folder. */
  state: string;
  storeId: string;
  variables: Variables;
  progress(message: string): void;
}

export type VmOptions = VmSettings & { spot?: boolean };

/** Written before anything is made in the cloud and removed after all of it is gone, so nothing bills unseen. */
export interface VmRecord {
  name: string;
  project: string;
  zone: string;
  cloudName: string;
  /** The value of our label on it. */
  owner: string;
  phase: 'creating' | 'failed' | 'ready' | 'terminating';
  created: string;
  /** Absent for an imported VM, which belongs to a team's stack. */
  made?: {
    stack: StackRef;
    /** What the calls that made it asked for. */
    wishes: VmOptions;
    spec: VmSpec;
    /** Set if the firewall follows the caller's address, which is looked up here. */
    addressUrl?: string;
  };
  /** The image that it is the builder of. */
  builds?: string;
  keyFiles: string[];
  /** Host keys belong to an instance, at whatever address. */
  pin?: { instanceId: string; keys: string[] };
  vertex?: Vertex;
}

/** One VM's folder on the host: its record, its SSH key, and the credentials with which the hub looks after it. */
export class Vm {
  readonly folder: string;
  readonly address: Address;

  static all(cloud: CloudContext): Vm[] {
    const folder = join(cloud.state, 'vms');
    const names = existsSync(folder) ? readdirSync(folder) : [];
    return names.map((name) => Vm.of(cloud, name)).filter((vm) => vm.exists);
  }

  static of({ state, variables, progress }: CloudContext, name: string): Vm {
    return new Vm(state, name, progress, variables);
  }

  /** With no client at hand, it acts with the variables of the last one. */
  static at({ state = '', name = '' }: Address, variables?: Variables): Vm {
    return new Vm(state, name, () => {}, variables);
  }

  private constructor(
    readonly state: string,
    readonly name: string,
    readonly progress: (message: string) => void,
    private readonly given: Variables | undefined,
  ) {
    this.folder = join(state, 'vms', name);
    this.address = { state, name };
  }

  get exists(): boolean {
    return existsSync(join(this.folder, 'vm.json'));
  }

  get stored(): VmRecord | undefined {
    return this.#read('vm.json') as VmRecord | undefined;
  }

  get record(): VmRecord {
    const record = this.stored;
    if (record) return record;
    throw new Failure('not_found', `VM not found: ${this.name}.`, 'See `tmux-claude vm list`.');
  }

  /** Google's variables are the client's alone. Pulumi's belong to the stack, so earlier ones fill the gaps. */
  get variables(): Variables {
    const kept = (this.#read('variables.json') ?? {}) as Variables;
    if (!this.given) return kept;
    return {
      ...Object.fromEntries(Object.entries(kept).filter(([name]) => name.startsWith('PULUMI_'))),
      ...this.given,
    };
  }

  get compute(): Compute {
    return new Compute(this.record.project, this.variables);
  }

  save(record: VmRecord): void {
    writePrivateFile(join(this.folder, 'vm.json'), JSON.stringify(record));
  }

  patch(fields: Partial<VmRecord>): void {
    this.save({ ...this.record, ...fields });
  }

  forget(): void {
    rmSync(this.folder, { recursive: true, force: true });
  }

  /** The instance as it is now. One that has our name but not our label is never acted on. */
  async fetchInstance(): Promise<Instance | undefined> {
    const instance = await this.compute.instance(this.record);
    if (this.given && this.exists)
      writePrivateFile(join(this.folder, 'variables.json'), JSON.stringify(this.variables));
    if (instance) requireLabel('instance', this.record, instance);
    return instance;
  }

  pulumi(stack: StackRef, action: Action<StackSpec>): Promise<Outcome> {
    return runStack(this, { name: this.name, stack }, action);
  }

  #read(file: string): unknown {
    return readObjectIfPresent(join(this.folder, file));
  }
}

export function cloudNameOf({ storeId }: CloudContext, name: string): string {
  return `tc-${storeId}-${name}`;
}

export function requireLabel(
  kind: string,
  { cloudName, owner }: Pick<VmRecord, 'cloudName' | 'owner'>,
  { labels }: Pick<Instance, 'labels'>,
): void {
  if (labels[OWNER_LABEL] === owner) return;
  throw new Failure(
    'forbidden',
    `The ${kind} ${cloudName} does not carry the label ${OWNER_LABEL}=${owner}, so it is left alone.`,
    'If it is ours, put the label back. If not, rename or delete it yourself.',
  );
}
