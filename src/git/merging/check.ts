import { runCommand } from '../../platform/commands.ts';
import type { Relay } from '../../protocol/relay-client.ts';

export interface Check {
  command: string;
  timeoutSeconds: number;
}

/** A server that the check left running would hold its output open. The relay gave it a process group of its own. */
const END_LEFTOVERS = 'code=$?; trap "" TERM; kill 0; exit $code';
const KEPT_OUTPUT_BYTES = 12_000;

/** Runs the project's check in `folder`. Resolves with the end of its output if it fails, and with nothing if not. */
export async function failedCheck(
  relay: Relay,
  folder: string,
  { command, timeoutSeconds }: Check,
  signal?: AbortSignal,
  variables?: Record<string, string>,
) {
  // The command is the operator's own shell line. Nothing from an agent is put into it.
  const argv = ['sh', '-c', `exec 2>&1\n(\n${command}\n)\n${END_LEFTOVERS}`];
  const limits = { timeoutMs: timeoutSeconds * 1000, signal, maxBytes: KEPT_OUTPUT_BYTES, keepsEnd: true };
  const { code, stdout, timedOut } = await runCommand(relay, { argv, cwd: folder, variables, ...limits });
  if (code === 0) return undefined;
  const ending = timedOut ? `was stopped after ${timeoutSeconds} s` : `exited with code ${code}`;
  return `${stdout}\nThe check ${ending}.`.trimStart();
}
