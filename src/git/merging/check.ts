import { Failure } from '../../platform/failure.ts';
import type { Relay } from '../../protocol/relay-client.ts';

export interface Check {
  command: string;
  timeoutSeconds: number;
}

/** A server that the check left running would hold its output open. The relay gave it a process group of its own. */
const END_LEFTOVERS = 'code=$?; trap "" TERM; kill 0; exit $code';
const KEPT_OUTPUT_CHARACTERS = 12_000;

/** Runs the project's check in `folder`. Resolves with the end of its output if it fails, and with nothing if not. */
export async function failedCheck(
  relay: Relay,
  folder: string,
  { command, timeoutSeconds }: Check,
  signal?: AbortSignal,
  variables?: Record<string, string>,
) {
  const deadline = AbortSignal.timeout(timeoutSeconds * 1000);
  // The command is the operator's own shell line. Nothing from an agent is put into it.
  const argv = ['sh', '-c', `exec 2>&1\n(\n${command}\n)\n${END_LEFTOVERS}`];
  const { stdout, ended } = relay.start(
    { argv, cwd: folder, variables },
    '',
    signal ? AbortSignal.any([signal, deadline]) : deadline,
  );
  let output = '';
  const read = new Promise((resolve) => stdout.on('end', resolve).on('close', resolve));
  stdout.setEncoding('utf8').on('data', (text: string) => {
    output = (output + text).slice(-KEPT_OUTPUT_CHARACTERS);
  });
  try {
    const [{ code }] = await Promise.all([ended, read]);
    return code === 0 ? undefined : `${output}\nThe check exited with code ${code}.`.trimStart();
  } catch (error) {
    if (!deadline.aborted || !(error instanceof Failure)) throw error;
    return `${output}\nThe check was stopped after ${timeoutSeconds} s.`.trimStart();
  }
}
