import type { Conflict } from '../../protocol/git.ts';
import type { Git } from '../git.ts';
import { trialMergeFrom } from '../merging/trial.ts';
import type { Comparison } from './carried.ts';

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
  { tip, comparison: { since }, onto, scratch }: Replay,
): Promise<string | undefined> {
  if (!since) return undefined;
  const range = [tip, `^${since}`, `^${onto}`];
  const graph = (await git.run(['rev-list', '--reverse', '--topo-order', '--parents', ...range]))
    .split('\n')
    .filter(Boolean);
  const copies = new Map<string, string>();
  for (const [commit = '', ...parents] of graph.map((line) => line.split(' '))) {
    const { tree } = await trialMergeFrom(git, since, onto, commit, scratch);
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
