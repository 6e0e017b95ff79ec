import { createWriteStream, mkdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { Git, identityVariables } from '../../git/git.ts';
import { emptyRepositories, snapshot } from '../../git/saving/snapshot.ts';
import { layout } from '../../git/workspace/layout.ts';
import { unsavedRepositories } from '../../git/workspace/submodules.ts';
import { addedWorktrees } from '../../git/workspace/worktrees.ts';
import type { Running } from '../../platform/commands.ts';
import { runCommand, runOrThrow } from '../../platform/commands.ts';
import { Failure, toFailure } from '../../platform/failure.ts';
import { limitBytes } from '../../platform/limit-bytes.ts';
import type { Relay } from '../../protocol/relay-client.ts';
import type { Home } from '../../state/settings/home.ts';

const MAX_SAVED_BYTES = 4 * 1024 ** 3;
const IDENTITY = identityVariables({ name: 'tmux-claude', email: 'tmux-claude@localhost' });

/** The names in a folder of an environment. None if there is no such folder. */
export async function namesIn(relay: Relay, folder: string): Promise<string[]> {
  const script =
    '[ -d "$0" ] || exit 0; cd "$0" || exit; for name in *; do [ ! -e "$name" ] || printf "%s\\0" "$name"; done';
  return (await runOrThrow(relay, 'sh', '-c', script, folder))
    .split('\0')
    .filter((name) => name && !name.includes('/'));
}

/**
 * Saves a hierarchy's folder whose record is gone, and with it the knowledge of which repository it came from.
 * So the work goes to files in the home: a git bundle, and an archive of whatever a bundle cannot hold.
 */
export async function saveOrphan(home: Home, relay: Relay, folder: string, environment: string): Promise<string[]> {
  const stamp = new Date().toISOString().replace(/\D/g, '').slice(0, 17);
  const stem = join(home.state, 'rescued', `${environment}-${basename(folder)}-${stamp}`.replace(/[^\w.-]/g, '_'));
  mkdirSync(join(home.state, 'rescued'), { recursive: true, mode: 0o700 });
  const notices: string[] = [];
  const git = new Git(relay, layout.repository(folder), IDENTITY);
  const bundle = async () => {
    const isWhole = await commitAll(git, await namesIn(relay, folder), folder);
    await receive(git.start(['bundle', 'create', '-', '--all']), `${stem}.bundle`);
    notices.push(
      `The work of ${basename(folder)} is saved. In its repository, run: git fetch '${stem}.bundle' 'refs/heads/*:refs/heads/rescued/*'`,
    );
    return isWhole;
  };
  const isClone = (await namesIn(relay, folder)).includes(basename(git.folder));
  if (isClone && (await bundle().catch(() => false))) return notices;
  await receive(relay.start({ argv: ['tar', '-czf', '-', '-C', folder, '.'] }), `${stem}.tar.gz`);
  return [...notices, `The files of ${basename(folder)} are saved in ${stem}.tar.gz.`];
}

export function unlessForced(force: boolean): (error: unknown) => string[] {
  return (error) => {
    const { code, message } = toFailure(error);
    if (code === 'unsaved_work' && !force) throw error;
    if (force) return [`Work may have been lost: ${message}`];
    throw new Failure('unsaved_work', `Its work cannot be saved. ${message}`, 'Use `force` to give it up.');
  };
}

/** Puts uncommitted changes and stashes on branches. False if there is work that no branch can hold. */
async function commitAll(git: Git, names: string[], folder: string): Promise<boolean> {
  const keep = (branch: string, commit: string) => git.run(['update-ref', `refs/heads/${branch}`, commit]);
  const stashes = (await git.commitOf('refs/stash')) ? await git.run(['rev-list', '--walk-reflogs', 'refs/stash']) : '';
  for (const commit of stashes.split('\n').filter(Boolean)) await keep(`stash/${commit.slice(0, 12)}`, commit);

  const roots = await addedWorktrees(git);
  const ours = [layout.repository(folder), layout.includes(folder), join(folder, 'submodules'), ...roots];
  let isWhole = names.every((name) => ours.includes(join(folder, name)));
  for (const [index, root] of roots.entries()) {
    if ((await runCommand(git.machine, { argv: ['test', '-d', root] })).code !== 0) continue;
    const worktree = git.in(root);
    const { commit } = await snapshot(worktree, `Save uncommitted changes of ${basename(root)}`);
    const name =
      /^\w+$/.test(basename(root)) && root === join(folder, basename(root)) ? basename(root) : `other-${index}`;
    if (!(await git.run(['for-each-ref', '--contains', commit, 'refs/heads'])))
      await keep(`uncommitted/${name}`, commit);
    const nested = [...(await unsavedRepositories(worktree, commit, [])), ...(await emptyRepositories(worktree))];
    if (nested.length > 0) isWhole = false;
  }
  return isWhole;
}

async function receive({ stdout, ended }: Running, file: string): Promise<void> {
  const bounded = limitBytes(stdout, MAX_SAVED_BYTES, new Error('It is over the limit of 4 GiB.'));
  try {
    const [{ code, stderr }] = await Promise.all([
      ended,
      pipeline(bounded, createWriteStream(file, { mode: 0o600, flush: true })),
    ]);
    if (code !== 0) throw new Error(stderr.trim());
  } catch (error) {
    rmSync(file, { force: true });
    throw error;
  }
}
