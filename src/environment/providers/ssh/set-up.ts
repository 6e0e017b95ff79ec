import { readFile } from 'node:fs/promises';
import { Failure } from '../../../platform/failure.ts';
import { packageFile } from '../../../platform/files/package-root.ts';
import type { CreateRequest } from '../provider.ts';
import type { Run } from './inspect-machine.ts';

const SET_UP_MS = 30 * 60_000;
const SHOWN_LOG_LINES = 30;
const NO_ROOT = 77;

// The script makes the user that it is given unless there is one, and a machine that is not ours gets no new account.
const AS_ROOT = `
exec 2>&1
script=$(cat) user=$(id -un) sudo=
case $user in root | [!a-z_]* | *[!a-z0-9_-]*) user=nobody ;; esac
if [ "$(id -u)" != 0 ]; then sudo='sudo -n -H'; $sudo true || exit ${NO_ROOT}; fi
exec $sudo bash -c "$script" claude-dev-setup.sh --user "$user"`;

/** Runs claude-dev-setup.sh on the machine. */
export async function setUp(run: Run, label: string, { progress, signal }: CreateRequest): Promise<void> {
  const script = packageFile('setup-scripts', 'claude-dev-setup.sh');
  progress(`Setting up ${label}`);
  let unfinished = '';
  const onOutput = (text: string) => {
    const lines = (unfinished + text).split('\n');
    unfinished = lines.pop() ?? '';
    for (const line of lines) if (line.startsWith('==> ')) progress(line.slice('==> '.length));
  };
  const options = { input: await readFile(script), silentMs: SET_UP_MS, signal, onOutput };
  const { code, stdout } = await run(['/bin/sh', '-c', AS_ROOT], options);
  if (code === 0) return;

  const log = stdout.trimEnd().split('\n').slice(-SHOWN_LOG_LINES).join('\n');
  if (code === NO_ROOT) {
    const next = `Copy ${script} there and run it as root, then add the host without \`--setup\`.`;
    throw new Failure('forbidden', `Set-up needs root, and ${label} has no sudo without a password (${log}).`, next);
  }
  throw new Failure(
    'startup_failed',
    `Setting up ${label} failed with exit code ${code}. Its log ends:\n${log}`,
    'Remove the cause and run this again. What is already installed is kept.',
  );
}
