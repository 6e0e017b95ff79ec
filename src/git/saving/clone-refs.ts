import { runOrThrow } from '../../platform/commands.ts';
import { Failure } from '../../platform/failure.ts';
import type { Git } from '../git.ts';

// What there is to save in an environment's clone. A stash, and a commit that no branch leads to, get a made-up ref.

/** A ref, and what it points to. */
export type Tip = [ref: string, id: string];

const OBJECT_ID = /^[0-9a-f]{40}([0-9a-f]{24})?$/;
/** The subjects of commits that we make only to compare or to try something. */
const SCRATCH_SUBJECTS = [
  '^(trial|Uncommitted changes|The conflict|The resolution|The working tree|Snapshot of uncommitted changes)$',
  '^(Save uncommitted changes of|Checkpoint before spawning) [^ ]+$',
  '^Merge [^ ]+ into [^ ]+$',
];

export function leftTip(commit: string): Tip {
  return [`refs/commit-${commit.slice(0, 12)}`, commit];
}

export function isLeft(ref: string): boolean {
  return ref.startsWith('refs/commit-');
}

/** Branches and stashes. */
export async function listTips(there: Git): Promise<Record<string, string>> {
  const tips = await listRefs(there, 'refs/heads', 'refs/stash');
  if (tips.some(([ref]) => ref === 'refs/stash')) {
    const stashes = await there.lines(['rev-list', '--walk-reflogs', 'refs/stash']);
    tips.push(...wellFormed(stashes.map((id) => [`refs/stash-${id.slice(0, 12)}`, id])));
  }
  // Copied: V8 keeps a whole string alive for a piece of it, so each branch's tip would hold a listing of all.
  return structuredClone(Object.fromEntries(tips.filter(([ref]) => ref !== 'refs/stash')));
}

export async function listRefs(git: Git, ...patterns: string[]): Promise<Tip[]> {
  const lines = await git.lines(['for-each-ref', '--format=%(refname) %(objectname)', ...patterns]);
  return wellFormed(lines.map((line) => line.split(' ')));
}

/** The newest of the commits that the reflogs or `among` lead to, and that no branch and none of `held` does. */
export function leftCommits(there: Git, among: string[], held: string[]): Promise<Tip[]> {
  const revisions = [...among, ...held.map((id) => `^${id}`)];
  return newest(there, revisions, ['--reflog', '--glob=refs/tmux-claude'], ['--branches', '--remotes']);
}

/** The newest commits behind `revisions` and the options `from`, short of the options `not`. */
export async function newest(git: Git, revisions: string[], from: string[], not: string[]): Promise<Tip[]> {
  const args = ['rev-list', '--ignore-missing', '--parents', ...from, '--stdin', '--not', ...not];
  const commits = (await git.lines(args, revisions)).map((line) => line.split(' '));
  const parents = new Set(commits.flatMap((ids) => ids.slice(1)));
  return structuredClone(wellFormed(commits.flatMap(([id = '']) => (parents.has(id) ? [] : [leftTip(id)]))));
}

/**
 * Commits that were made in the clone, also those that no reflog knows: of a worktree that was removed, or a stash that
 * was dropped. The clone arrived as a pack, so they are among its loose objects.
 */
export async function looseCommits(there: Git): Promise<string[]> {
  const script = 'cd "$0/objects" && for file in ??/*; do echo "$file"; done';
  const files = await runOrThrow(there.alongside, 'sh', '-c', script, there.folder);
  const ids = files.replaceAll('/', '').split('\n');
  const objects = await there.lines(
    ['cat-file', '--batch-check=%(objecttype) %(objectname)'],
    ids.filter((id) => OBJECT_ID.test(id)),
  );
  const commits = objects.flatMap((line) => /^commit (\w+)$/.exec(line)?.[1] ?? []);
  if (commits.length === 0) return [];
  const notOurs = ['--extended-regexp', '--invert-grep', ...SCRATCH_SUBJECTS.map((subject) => `--grep=${subject}`)];
  return there.lines(['rev-list', '--no-walk', ...notOurs, '--stdin'], commits);
}

function wellFormed(tips: string[][]): Tip[] {
  return tips.map(([ref = '', id = '']) => {
    if (/^refs\/[^\0]+$/.test(ref) && OBJECT_ID.test(id)) return [ref, id];
    const cause = "The environment's clone lists malformed branches.";
    throw new Failure('git_failed', cause, 'Look at it with `tmux-claude env shell`.');
  });
}
