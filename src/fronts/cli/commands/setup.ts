import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import { credentialVariable } from '../../../claude/variables.ts';
import type { Session } from '../../client/session.ts';
import { plainCommand, requireTerminal, textFrom } from '../arguments.ts';
import { print, printNotices } from '../output.ts';
import { addDoctor } from './doctor.ts';

export function addSetup(program: Command, session: Session): void {
  plainCommand(
    program,
    'login',
    'store a token for your Claude subscription',
    'login',
    'tmux-claude login --stdin < token.txt',
  )
    .option('--stdin', 'read a token or an API key from stdin')
    .option('--forget', 'remove the stored token')
    .action(async ({ stdin, forget }) => {
      const given = forget ? undefined : stdin ? await textFrom(undefined, '-', '--stdin') : await askForToken();
      // A token that is copied from a terminal is often broken across lines.
      const { updated } = await session.call('login', { token: given?.replace(/\s/g, '') ?? null });
      print(
        forget ? 'The stored token is removed.' : 'The token is stored. New hierarchies use it, from every client.',
      );
      if (updated.length > 0) print(`It replaces the earlier one in ${updated.join(', ')}.`);
      const overriding = credentialVariable(process.env as Record<string, string>);
      if (overriding && !forget) printNotices([`${overriding} is set here, and is used instead while it is.`]);
    });

  addDoctor(program, session);
}

async function askForToken(): Promise<string> {
  requireTerminal('Logging in', 'Pipe the token from `claude setup-token` into `tmux-claude login --stdin`.');
  print('Instances need a long-lived token, which `claude setup-token` makes for a Claude subscription.\n');
  if (spawnSync('claude', ['setup-token'], { stdio: 'inherit' }).status !== 0) {
    print('That did not work here. Run `claude setup-token` wherever Claude Code is installed.');
  }
  process.stdout.write('\nPaste the token, which is not shown, and press Enter: ');
  // With no output, nothing that is typed is shown.
  const lines = createInterface({ input: process.stdin, terminal: true });
  let token = '';
  // The lines of one paste arrive together, so all of them are read before this closes.
  lines.on('line', (line) => {
    token += line;
    setImmediate(() => lines.close());
  });
  await once(lines, 'close');
  print();
  return token;
}
