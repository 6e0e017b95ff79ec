import type { GitWorkspaceRecord } from '../../state/store/records.ts';
import type { Git } from '../git.ts';

/** Moves each `tmux-claude/…` branch on the host to what was saved, unless the user has taken it over. */
export async function followBranches(git: Git, prefix: string, record: GitWorkspaceRecord) {
  const branches = { ...record.branches };
  const notices: string[] = [];
  let checkedOut: string[] | undefined;

  for (const [name, branch] of Object.entries(record.branches)) {
    const ref = `refs/heads/${name}`;
    const tip = record.saved[ref];
    if (!tip || tip === branch.followed) continue;

    checkedOut ??= (await git.run(['worktree', 'list', '--porcelain'])).split('\n');
    const current = await git.commitOf(ref);
    const move = async () => {
      if (current !== branch.followed && !(await wasMovedByUs(git, ref, current, `${prefix}/${branch.savedAs}`)))
        return branch.followed ? 'you have moved or deleted it' : 'it is not ours';
      if (checkedOut?.includes(`branch ${ref}`)) return 'it is checked out';
      const { code, stderr } = await git.attempt(['update-ref', '-m', 'tmux-claude', ref, tip, current ?? '']);
      return code === 0 ? undefined : `git refused (${stderr.trim()})`;
    };
    const obstacle = current === tip ? undefined : await move();
    if (obstacle)
      notices.push(`${name} was not updated because ${obstacle}. The work is at ${prefix}/${branch.savedAs}.`);
    const commitsAhead = await countCommits(git, tip, [branch.start, record.upstream ?? branch.start]);
    branches[name] = { ...branch, commitsAhead, followed: obstacle ? branch.followed : tip };
  }
  return { branches, notices };
}

/** A hub can be killed between moving a branch and storing that it has. The two reflogs then tell. */
async function wasMovedByUs(git: Git, ref: string, current: string | undefined, savedRef: string): Promise<boolean> {
  const reflog = async (...args: string[]) =>
    (await git.attempt(['log', '--walk-reflogs', ...args, '--'])).stdout.split('\n');
  if (!current || (await reflog('-1', '--format=%H %gs', ref))[0] !== `${current} tmux-claude`) return false;
  return (await reflog('--format=%H', savedRef)).includes(current);
}

export async function countCommits(git: Git, tip: string, given: string[]): Promise<number> {
  return Number(
    await git.run(['rev-list', '--count', '--ignore-missing', tip, ...given.map((commit) => `^${commit}`), '--']),
  );
}
