import { existsSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { Git } from '../../git/git.ts';
import type { Source } from '../../git/workspace/source.ts';
import { host } from '../../platform/commands.ts';
import { Failure, messageOf } from '../../platform/failure.ts';
import { readIfPresent } from '../../platform/files/private-file.ts';
import type { Home } from '../../state/settings/home.ts';

export interface SourceOptions {
  from?: string;
  mount?: boolean;
}

/** Refuses what can be seen to go wrong from the folder alone. */
export function checkSource({ folder, repository }: Source, { from, mount }: SourceOptions): void {
  if (from !== undefined && !repository) {
    throw new Failure('invalid_argument', `${folder} is not in a git repository.`, 'Leave out `from`.');
  }
  if (from !== undefined && mount) {
    throw new Failure(
      'invalid_argument',
      'A mounted repository is used as it is checked out.',
      'Leave out `from` or `mount`.',
    );
  }
  // Claude Code would stop at a dialog, and show it only after the whole start-up time.
  if (from === undefined && repository) checkJson(join(folder, '.claude', 'settings.json'));
}

/** Refuses to hand an environment the user's home, or the hub's state with its credentials and its socket. */
export async function checkExposure(
  { folder, repository }: Source,
  { mount }: SourceOptions,
  home: Home,
  userHome: string | undefined,
  onHost = false,
) {
  const top = repository?.checkout ?? folder;
  const isClone = repository !== undefined && !mount;
  if (onHost && !isClone) return;
  const within = (path: string | undefined) =>
    path && existsSync(path) && `${realpathSync(path)}/`.startsWith(top === '/' ? top : `${top}/`);
  if (!isClone && within(userHome)) {
    throw new Failure(
      'forbidden',
      `${top} holds your whole home folder.`,
      'Run this in a project, or name one as `workDir`.',
    );
  }
  if (!within(home.state)) return;
  if (isClone && (await new Git(host, top).ask(['check-ignore', '--quiet', realpathSync(home.state)])) === '') return;
  const next = `Move TMUX_CLAUDE_HOME out of it${isClone ? ', or have git ignore that folder' : ''}.`;
  throw new Failure('forbidden', `${top} holds ${home.state}, where credentials are kept.`, next);
}

function checkJson(path: string): void {
  const text = readIfPresent(path)?.replace(/^\ufeff/, '');
  try {
    if (text?.trim()) JSON.parse(text);
  } catch (error) {
    const offset = Number(/position (\d+)/.exec(messageOf(error))?.[1] ?? Number.NaN);
    const line = Number.isNaN(offset) ? '' : `:${text?.slice(0, offset).split('\n').length}`;
    throw new Failure('invalid_settings', `${path}${line}: ${messageOf(error)}.`, 'Correct it and try again.');
  }
}
