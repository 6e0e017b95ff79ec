import { execa } from 'execa';
import { reasonOf } from '../../../platform/async/changes.ts';
import { Failure } from '../../../platform/failure.ts';
import { localVariables } from '../../../state/settings/variables.ts';
import type { ProjectPlan } from '../plan.ts';
import { type ProjectCommand, scriptOf } from '../steps.ts';

const KEPT_LOG_CHARACTERS = 4000;

/** Runs `initializeCommand` on the host, in the project. Only with the operator's consent. */
export async function initialize(command: ProjectCommand, { top, settings, request }: ProjectPlan): Promise<void> {
  const { origin, signal, progress } = request;
  progress('Running initializeCommand on this machine');
  const { failed, all, exitCode, timedOut } = await execa('sh', ['-c', 'eval "$(cat)"'], {
    cwd: top,
    env: localVariables(origin.variables),
    extendEnv: false,
    input: scriptOf(command),
    all: true,
    reject: false,
    cancelSignal: signal,
    timeout: settings.setupSeconds * 1000,
  });
  if (signal.aborted) throw reasonOf(signal);
  if (!failed) return;
  const ending = timedOut ? `was stopped after ${settings.setupSeconds} s` : `exited with code ${exitCode}`;
  const log = (all ?? '').slice(-KEPT_LOG_CHARACTERS).replace(/^/gm, '  ');
  throw new Failure(
    'setup_failed',
    `initializeCommand ${ending}:\n${log}`,
    'Correct it, or leave it out of --consent.',
  );
}
