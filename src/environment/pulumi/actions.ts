import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import * as gcp from '@pulumi/gcp';
import { type PulumiCommand, Stack, StackNotFoundError } from '@pulumi/pulumi/automation/index.js';
import { messageOf } from '../../platform/failure.ts';
import { ClaudeDevVm } from '../providers/gcp/component/claude-dev-vm.ts';
import { OWNER_LABEL } from '../providers/gcp/labels.ts';
import { findEngine } from './engine.ts';
import type { Job, Outcome, Program } from './job.ts';
import { holderIn, lockedBy } from './lock.ts';
import { Commentary } from './progress.ts';
import { repair } from './repair.ts';
import { fileBackend, openWorkspace } from './workspace.ts';

export async function perform(job: Job, progress: (message: string) => void): Promise<Outcome> {
  const commentary = new Commentary(job, progress);
  try {
    const engine = await findEngine(job.root, progress);
    const { action } = job;
    return await (action.verb === 'preview'
      ? preview(job, action.program, engine, commentary)
      : change(job, engine, commentary));
  } catch (error) {
    throw commentary.failure(error);
  }
}

/** On a backend of its own, so that it leaves nothing. */
async function preview(job: Job, program: Program, engine: PulumiCommand, commentary: Commentary): Promise<Outcome> {
  const scratch = mkdtempSync(join(job.root, 'preview-'));
  try {
    const stack = await Stack.create(job.stack.name, await openWorkspace(job, engine, scratch, fileBackend(scratch)));
    await stack.preview({ ...commentary.options, program: declaring(job.stack.name, program) });
    return { steps: commentary.steps };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function change(job: Job, engine: PulumiCommand, { options }: Commentary): Promise<Outcome> {
  const { root, action } = job;
  const { name, backendUrl = fileBackend(join(root, 'backend')) } = job.stack;
  const workDir = join(root, 'stacks', name);
  const workspace = await openWorkspace(job, engine, workDir, backendUrl);
  const existing = await Stack.select(name, workspace).catch((error: unknown) => {
    if (!(error instanceof StackNotFoundError)) throw error;
  });
  if (existing && action.verb === 'unlock') return unlock(job, existing, action.force);

  if (existing) await repair(existing, { unprotect: action.verb === 'destroy' });
  if (action.verb === 'up') {
    const stack = existing ?? (await Stack.create(name, workspace));
    const target = action.firewallOnly ? ['**:Firewall::**'] : undefined;
    await stack.up({ ...options, program: declaring(name, action.program), refresh: true, target });
  } else if (action.verb === 'destroy') {
    await existing?.destroy({ ...options, refresh: true });
    if (existing) await workspace.removeStack(name);
    rmSync(workDir, { recursive: true, force: true });
  }
  return {};
}

/** Backends name a lock's holder only when they refuse something, so this asks for a refresh. */
async function unlock({ subject }: Job, stack: Stack, force: boolean): Promise<Outcome> {
  try {
    await stack.refresh();
    return {};
  } catch (error) {
    const holder = holderIn(messageOf(error));
    if (!holder) throw error;
    if (holder.fate === 'alive' || (holder.fate === 'unknown' && !force)) throw lockedBy(holder, subject);
    await stack.cancel();
    return { holder: holder.description };
  }
}

function declaring(name: string, program: Program) {
  // The provider warns without a default project, though every resource names its own.
  process.env.GOOGLE_PROJECT = ('vm' in program ? program.vm : program.image).project;
  return async () => {
    if ('vm' in program) return void new ClaudeDevVm(name, program.vm);
    const { owner, ...image } = program.image;
    new gcp.compute.Image(image.name, { ...image, labels: { [OWNER_LABEL]: owner } });
  };
}
