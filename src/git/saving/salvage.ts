import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { runCommand } from '../../platform/commands.ts';
import { toFailure } from '../../platform/failure.ts';
import type { Git } from '../git.ts';
import type { HierarchyRepository } from '../repository.ts';
import { leftTip, type Tip } from './clone-refs.ts';
import { branchOf, deliver } from './fetch-out.ts';
import { keepAside } from './keep-aside.ts';
import { someOf } from './some-of.ts';

/** The only files whose content git checks. Each list is left out in turn, until the host takes the rest. */
const SUSPECTS = [[], ['.gitmodules'], ['.gitmodules', '.gitattributes']];

/**
 * For a branch that the host rejects: saves its commits up to the first bad one, and on top of them one commit with its
 * files, on a `-rescued` branch. Resolves with notices. Only in turn.
 */
export async function salvage(repository: HierarchyRepository, [ref, tip]: Tip): Promise<string[]> {
  const { there, record } = repository;
  const name = ref.replace(/^refs\/(heads\/)?/, '');
  const stem = name.replace(/-rescued(-\d+)?$/, '');
  const owner = branchOf(record, stem) ? stem : Object.keys(record.branches)[0];
  if (!owner) return [];
  const parent = await lastGoodCommit(repository, tip);
  // With a fixed date a second attempt makes the same commit, and so no second branch.
  const date = `@${Number(await there.run(['log', '-1', '--no-show-signature', '--format=%ct', parent]))} +0000`;
  const dated = there.with({ GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date });
  for (const suspects of SUSPECTS) {
    const tree = await soundTree(there, tip, suspects);
    const commit = await dated.run(['commit-tree', tree, '-p', parent, '-m', `Save the files of ${name}`]);
    if (!(await isTaken(repository, commit))) continue;
    const earlier = Object.keys(record.branches).find((branch) => record.saved[`refs/heads/${branch}`] === commit);
    const branch = earlier ?? (await keepAside(repository, owner, commit));
    const { stdout } = await there.attempt(['diff-tree', '-r', '--name-only', '--diff-filter=D', tip, commit]);
    const without = stdout ? `, except ${someOf(stdout.trimEnd().split('\n'))}` : '';
    return [`The files of ${name} are on ${branch}${without}. Its commits after ${parent.slice(0, 12)} are not saved.`];
  }
  return [];
}

async function lastGoodCommit(repository: HierarchyRepository, tip: string): Promise<string> {
  const { there, record } = repository;
  const line = await there.lines(['rev-list', '--first-parent', '--reverse', tip, `^${record.base}`, '--']);
  const saved = new Set(Object.values(record.saved));
  let [good, bad] = [line.findLastIndex((id) => saved.has(id)), line.length - 1];
  while (bad - good > 1) {
    const middle = Math.floor((good + bad) / 2);
    if (await isTaken(repository, line[middle] ?? tip)) good = middle;
    else bad = middle;
  }
  return line[good] ?? record.base;
}

async function isTaken(repository: HierarchyRepository, commit: string): Promise<boolean> {
  try {
    await deliver(repository, [leftTip(commit)]);
    return true;
  } catch (error) {
    if (toFailure(error).code === 'git_failed') return false;
    throw error;
  }
}

/** The files of `commit` in trees that git has written anew. An index takes no path that git's checks reject. */
async function soundTree(there: Git, commit: string, without: string[]): Promise<string> {
  const index = join(there.folder, `index.tmux-claude-${randomUUID()}`);
  const git = there.with({
    GIT_INDEX_FILE: index,
    GIT_CONFIG_PARAMETERS: "'core.protectHFS=true' 'core.protectNTFS=true' 'core.quotePath=true'",
  });
  try {
    const isKept = (entry: string) => !without.some((name) => entry.toLowerCase().replace(/"$/, '').endsWith(name));
    const entries = await git.lines(['ls-tree', '-r', commit]);
    await git.lines(['update-index', '--add', '--replace', '--index-info'], entries.filter(isKept));
    return await git.run(['write-tree']);
  } finally {
    await runCommand(there.machine, { argv: ['rm', '-f', index] });
  }
}
