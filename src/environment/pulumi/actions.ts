import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Stack, StackNotFoundError, type Workspace } from '@pulumi/pulumi/automation/index.js';
import { messageOf } from '../../platform/failure.ts';
import type { Cloud } from './cloud.ts';
import { findEngine } from './engine.ts';
import { EngineEvents } from './engine-events.ts';
import type { Job, Outcome } from './job.ts';
import { lockedBy, lockHolderIn } from './lock.ts';
import { repair } from './repair.ts';
import { openWorkspace } from './workspace.ts';

export async function runAction(cloud: Cloud, job: Job, progress: (message: string) => void): Promise<Outcome> {
  const events = new EngineEvents(cloud, job, progress);
  // A preview has a folder and a backend of its own, so that it leaves nothing.
  const scratch = job.action.verb === 'preview' ? mkdtempSync(join(job.root, 'preview-')) : undefined;
  try {
    const workspace = await openWorkspace(job, await findEngine(job.root, progress), scratch);
    return await act(cloud, job, workspace, events);
  } catch (error) {
    throw events.failure(error);
  } finally {
    if (scratch) rmSync(scratch, { recursive: true, force: true });
  }
}

async function act(cloud: Cloud, job: Job, workspace: Workspace, events: EngineEvents): Promise<Outcome> {
  const { action } = job;
  const { name } = job.stack;
  if (action.verb === 'preview') {
    const stack = await Stack.create(name, workspace);
    await stack.preview({ ...events.options, program: cloud.program(name, action.spec) });
    return { steps: events.steps };
  }
  const existing = await Stack.select(name, workspace).catch((error: unknown) => {
    if (!(error instanceof StackNotFoundError)) throw error;
  });
  if (existing && action.verb === 'unlock') return unlock(job, existing, action.force);

  if (existing) await repair(cloud, existing, { unprotect: action.verb === 'destroy' });
  const options = { ...events.options, refresh: true };
  if (action.verb === 'up') {
    const stack = existing ?? (await Stack.create(name, workspace));
    await withoutSummary(stack).up({ ...options, program: cloud.program(name, action.spec), target: action.targets });
  } else if (action.verb === 'destroy') {
    if (existing) {
      await withoutSummary(existing).destroy(options);
      await workspace.removeStack(name);
    }
    rmSync(workspace.workDir, { recursive: true, force: true });
  }
  return {};
}

/** After an update the SDK would start the engine three more times, to read outputs and a history that we do not use. */
function withoutSummary(stack: Stack): Stack {
  return Object.assign(stack, { outputs: async () => ({}), info: async () => undefined });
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
