import type { Ran } from '../../../platform/commands.ts';
import { Failure } from '../../../platform/failure.ts';
import type { RunOptions } from './transport.ts';

export type Run = (command: string[], options?: RunOptions) => Promise<Ran>;

export interface MachineFacts {
  /** The PATH that the user has at a prompt there, followed by the usual places. */
  path: string;
  /** Programs that instances need and that are not on it. */
  missing: string[];
  /** Whether systemd ends a user's processes when their session ends. */
  endsWithSession: boolean;
}

const OLDEST_NODE = 20;
const LOGIN_SHELL_MS = 15_000;

// Version managers such as nvm are set up in files that only an interactive shell reads. csh takes -l only on its own.
const IN_LOGIN_SHELL = 'exec </dev/null 2>&1; "$SHELL" -l -i -c "$0" || "$SHELL" -i -c "$0"';
const PRINT_PATH = '/bin/echo; /bin/echo tmux-claude-path; /usr/bin/printenv PATH';

const FACTS = `
PATH="\${0:+$0:}$PATH:$HOME/.local/bin:$HOME/.claude/local:/usr/local/bin:/opt/homebrew/bin"
printf 'path=%s\\n' "$PATH"
printf 'node=%s\\n' "$(node --version 2>/dev/null)"
for tool in tmux git claude; do command -v $tool >/dev/null || echo "missing=$tool"; done
grep -qsiE '^KillUserProcesses *= *(yes|true|on|1)' /etc/systemd/logind.conf /etc/systemd/logind.conf.d/*.conf &&
  echo kills=yes`;

export async function inspectMachine(run: Run): Promise<MachineFacts> {
  const { stdout } = await run(['/bin/sh', '-c', FACTS, await loginPath(run)]);
  const [node = ''] = valuesOf('node', stdout);
  const hasNode = Number.parseInt(node.slice(1), 10) >= OLDEST_NODE;
  const folders = new Set(valuesOf('path', stdout)[0]?.split(':'));
  return {
    path: [...folders].filter((folder) => folder.startsWith('/')).join(':'),
    missing: [
      ...(hasNode ? [] : [`node ${OLDEST_NODE} or later${node && ` (it has ${node})`}`]),
      ...valuesOf('missing', stdout),
    ],
    endsWithSession: valuesOf('kills', stdout).length > 0,
  };
}

async function loginPath(run: Run): Promise<string> {
  let printed = '';
  const onOutput = (text: string) => {
    printed += text;
  };
  // Something that an rc file started may keep the output open long after the shell has answered.
  await run(['/bin/sh', '-c', IN_LOGIN_SHELL, PRINT_PATH], { timeoutMs: LOGIN_SHELL_MS, onOutput }).catch(
    (error: unknown) => {
      if (!(error instanceof Failure) || error.code !== 'timeout') throw error;
    },
  );
  return /^tmux-claude-path\n(.*)$/m.exec(printed)?.[1] ?? '';
}

function valuesOf(name: string, text: string): string[] {
  return text.split('\n').flatMap((line) => (line.startsWith(`${name}=`) ? line.slice(name.length + 1) : []));
}
