import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { type PulumiCommand, type PulumiFn, Stack, StackNotFoundError } from '@pulumi/pulumi/automation/index.js';
import { messageOf } from '../../platform/failure.ts';
import type { Cloud } from './cloud.ts';
import { findEngine } from './engine.ts';
import { EngineEvents } from './engine-events.ts';
import type { Job, Outcome } from './job.ts';
import { lockedBy, lockHolderIn } from './lock.ts';
import { repair } from './repair.ts';
import { fileBackend, openWorkspace } from './workspace.ts';

export async function runAction(cloud: Cloud, job: Job, progress: (message: string) => void): Promise<Outcome> {
  const events = new EngineEvents(cloud, job, progress);
  try {
    const engine = await findEngine(job.root, progress);
    const { action, stack } = job;
    return await (action.verb === 'preview'
      ? preview(cloud.program(stack.name, action.spec), job, engine, events)
      : change(cloud, job, engine, events));
  } catch (error) {
    throw events.failure(error);
  }
}

/** On a backend of its own, so that it leaves nothing. */
async function preview(program: PulumiFn, job: Job, engine: PulumiCommand, events: EngineEvents): Promise<Outcome> {
  const scratch = mkdtempSync(join(job.root, 'preview-'));
  try {
    const stack = await Stack.create(job.stack.name, await openWorkspace(job, engine, scratch, fileBackend(scratch)));
    await stack.preview({ ...events.options, program });
    return { steps: events.steps };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function change(cloud: Cloud, job: Job, engine: PulumiCommand, events: EngineEvents): Promise<Outcome> {
  const { root, action } = job;
  const { name, backendUrl = fileBackend(join(root, 'backend')) } = job.stack;
  const workDir = join(root, 'stacks', name);
  const workspace = await openWorkspace(job, engine, workDir, backendUrl);
  const existing = await Stack.select(name, workspace).catch((error: unknown) => {
    if (!(error instanceof StackNotFoundError)) throw error;
  });
  if (existing && action.verb === 'unlock') return unlock(job, existing, action.force);

  if (existing) await repair(cloud, existing, { unprotect: action.verb === 'destroy' });
  const options = { ...events.options, refresh: true, showSecrets: false };
  if (action.verb === 'up') {
    const stack = existing ?? (await Stack.create(name, workspace));
    await stack.up({ ...options, program: cloud.program(name, action.spec), target: action.targets });
  } else if (action.verb === 'destroy') {
    await existing?.destroy(options);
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
    const holder = lockHolderIn(messageOf(error));
    if (!holder) throw error;
    if (holder.status === 'alive' || (holder.status === 'unknown' && !force)) throw lockedBy(holder, subject);
    await stack.cancel();
    return { holder: holder.description };
  }
}
