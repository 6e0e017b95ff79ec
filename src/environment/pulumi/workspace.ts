import { randomBytes } from 'node:crypto';
import { linkSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { LocalWorkspace, type PulumiCommand } from '@pulumi/pulumi/automation/index.js';
import { errnoOf, Failure } from '../../platform/failure.ts';
import type { Job } from './job.ts';
import { hasPassphrase } from './run-job.ts';

/**
 * The job's workspace, or one that lives wholly in `scratch`. It has no program, since older engines refuse to refresh
 * or destroy in a workspace that has one.
 */
export function openWorkspace(job: Job, pulumiCommand: PulumiCommand, scratch?: string) {
  const { env } = process;
  const workDir = scratch ?? join(job.root, 'stacks', job.stack.name);
  mkdirSync(workDir, { recursive: true });
  if (!job.stack.hasUserPassphrase) {
    delete env.PULUMI_CONFIG_PASSPHRASE;
    env.PULUMI_CONFIG_PASSPHRASE_FILE = ensurePassphraseFile(job.root);
  } else if (!hasPassphrase(env)) {
    const message = `The stack of ${job.subject} was made with your own Pulumi passphrase.`;
    throw new Failure('missing_credential', message, 'Set PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE.');
  }
  env.PULUMI_BACKEND_URL = scratch
    ? fileBackend(scratch)
    : (job.stack.backendUrl ?? fileBackend(join(job.root, 'backend')));
  env.PULUMI_SKIP_UPDATE_CHECK = 'true';
  // A backend of the user's may need the login in their own Pulumi home. Otherwise that home is left alone.
  if (!job.stack.backendUrl) env.PULUMI_HOME ||= join(job.root, 'home');
  return LocalWorkspace.create({ workDir, pulumiCommand, projectSettings: { name: 'tmux-claude', runtime: 'nodejs' } });
}

function fileBackend(folder: string): string {
  mkdirSync(folder, { recursive: true });
  // Pulumi takes the path as it stands, with no decoding.
  return decodeURIComponent(pathToFileURL(folder).href);
}

function ensurePassphraseFile(root: string): string {
  const file = join(root, 'passphrase');
  const draft = `${file}.${process.pid}`;
  writeFileSync(draft, randomBytes(32).toString('base64url'), { mode: 0o600 });
  try {
    // Unlike a rename, this never replaces the one that is there.
    linkSync(draft, file);
  } catch (error) {
    if (errnoOf(error) !== 'EEXIST') throw error;
  } finally {
    rmSync(draft);
  }
  return file;
}
