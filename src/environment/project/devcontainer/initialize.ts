import { hostWith, runCommand } from '../../../platform/commands.ts';
import { Failure } from '../../../platform/failure.ts';
import { localVariables } from '../../../state/settings/variables.ts';
import type { ProjectPlan } from '../plan.ts';
import { type ProjectCommand, scriptOf } from '../steps.ts';

const KEPT_LOG_BYTES = 4000;

/** Runs `initializeCommand` on the host, in the project. Only with the operator's consent. */
export async function initialize(command: ProjectCommand, { top, settings, request }: ProjectPlan): Promise<void> {
  const { origin, signal, progress } = request;
  progress('Running initializeCommand on this machine');
  const { code, stdout, timedOut } = await runCommand(hostWith(localVariables(origin.variables)), {
    argv: ['sh', '-c', 'exec 2>&1; eval "$(cat)"'],
    cwd: top,
    input: scriptOf(command),
    timeoutMs: settings.setupSeconds * 1000,
    signal,
    maxBytes: KEPT_LOG_BYTES,
    keepsEnd: true,
  });
  if (code === 0 && !timedOut) return;
  const ending = timedOut ? `was stopped after ${settings.setupSeconds} s` : `exited with code ${code}`;
  const log = stdout.trimEnd().replace(/^/gm, '  ');
  throw new Failure(
    'setup_failed',
    `initializeCommand ${ending}:\n${log}`,
    'Correct it, or leave it out of --consent.',
  );
}
