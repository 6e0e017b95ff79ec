import type { Conflict } from '../../contract/git.ts';
import type { Git } from '../git.ts';
import { trialMergeFrom } from '../merging/trial.ts';
import { SNAPSHOT_TRAILER } from '../starting-point.ts';

// The operator's uncommitted changes are carried into a hierarchy as one marked commit. They are not its work.

export interface Comparison {
  /** The last commit that the branch shares with the operator's. Undefined if there is none. */
  fork: string | undefined;
  /** The carried changes, if the branch has some that `upstream` lacks. */
  snapshot: string | undefined;
  /** What the hierarchy was given: `fork`, with the carried changes. */
  base: string;
}

export async function compare(
  git: Git,
  tip: string,
  upstream: string | undefined,
  scratch: string,
): Promise<Comparison> {
  const fork = upstream && (await git.ask(['merge-base', upstream, tip]));
  const marked = ['rev-list', '--topo-order', '-1', `--grep=^${SNAPSHOT_TRAILER}$`, tip, ...(fork ? [`^${fork}`] : [])];
  const snapshot = (await git.run(marked)) || undefined;
  if (!snapshot) return { fork, snapshot, base: fork ?? (await emptyCommit(git)) };
  if (!fork || (await git.isAncestor(fork, snapshot))) return { fork, snapshot, base: snapshot };

  // Later commits of the operator's have been sent in since.
  const before = (await git.commitOf(`${snapshot}^`)) ?? (await emptyCommit(git));
  const { tree } = await trialMergeFrom(git, before, fork, snapshot, scratch);
  return {
    fork,
    snapshot,
    base: tree ? await git.run(['commit-tree', tree, '-p', fork, '-m', 'What was given']) : fork,
  };
}

export interface Replay {
  tip: string;
  comparison: Comparison;
  onto: string;
  scratch: string;
  /** The message of the single commit that stands in for the history, where that is wanted or cannot be kept. */
  message: string;
  squash: boolean;
}

/** The branch's work on top of `onto`, without the carried changes. Commits keep their authors, dates and messages. */
export async function withoutCarried(git: Git, replay: Replay): Promise<{ commit?: string; conflicts: Conflict[] }> {
  const { tip, comparison, onto, scratch, message, squash } = replay;
  const { tree, conflicts } = await trialMergeFrom(git, comparison.base, onto, tip, scratch);
  if (!tree) return { conflicts };
  if (tree === (await git.run(['rev-parse', `${onto}^{tree}`]))) return { commit: onto, conflicts };
  const kept = squash ? undefined : await replayEach(git, replay);
  const isSame = kept && (await git.run(['rev-parse', `${kept}^{tree}`])) === tree;
  return { commit: isSame ? kept : await git.run(['commit-tree', tree, '-p', onto], message), conflicts };
}

async function replayEach(
  git: Git,
  { tip, comparison: { snapshot }, onto, scratch }: Replay,
): Promise<string | undefined> {
  if (!snapshot) return undefined;
  const range = [tip, `^${snapshot}`, `^${onto}`];
  const graph = (await git.run(['rev-list', '--reverse', '--topo-order', '--parents', ...range]))
    .split('\n')
    .filter(Boolean);
  const copies = new Map<string, string>();
  for (const [commit = '', ...parents] of graph.map((line) => line.split(' '))) {
    const { tree } = await trialMergeFrom(git, snapshot, onto, commit, scratch);
    if (!tree) return undefined;
    const fields = await git.run([
      'show',
      '--no-patch',
      '--no-show-signature',
      '--date=raw',
      '--format=%an%x00%ae%x00%ad%x00%cd%x00%B',
      commit,
    ]);
    const [GIT_AUTHOR_NAME = '', GIT_AUTHOR_EMAIL = '', GIT_AUTHOR_DATE = '', GIT_COMMITTER_DATE = '', text] =
      fields.split('\0');
    const newParents = [...new Set(parents.map((parent) => copies.get(parent) ?? onto))].flatMap((parent) => [
      '-p',
      parent,
    ]);
    const asBefore = git.with({ GIT_AUTHOR_NAME, GIT_AUTHOR_EMAIL, GIT_AUTHOR_DATE, GIT_COMMITTER_DATE });
    copies.set(commit, await asBefore.run(['commit-tree', tree, ...newParents], text));
  }
  return copies.get(tip);
}

async function emptyCommit(git: Git): Promise<string> {
  return git.run(['commit-tree', await git.run(['mktree']), '-m', 'Nothing']);
}
