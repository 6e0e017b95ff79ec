import { shorten } from '../../platform/shorten.ts';
import type { HierarchyRepository } from '../repository.ts';
import { isLeft, type Tip } from './clone-refs.ts';
import { branchOf, savedRef } from './fetch-out.ts';
import { amendedCommits, ownWork } from './own-work.ts';
import { someOf } from './some-of.ts';

// Notices of work that is saved, but on no branch that the user sees.

const MAX_BRANCHES = 10;
const MAX_COMMITS = 5;

/** An agent's own branches, and stashes. */
export async function strandedBranches(repository: HierarchyRepository): Promise<string[]> {
  const { here, record } = repository;
  const isOurs = (ref: string) =>
    ref.startsWith('refs/heads/host/') || branchOf(record, ref.replace(/^refs\/heads\//, '')) !== undefined;
  const refs = Object.entries(record.saved).filter(([ref]) => isBranchOrStash(ref));
  const others = refs.filter(([ref, id]) => !isOurs(ref) && id !== record.head);
  if (others.length === 0) return [];
  const seen = [record.base, ...refs.flatMap(([ref, id]) => (isOurs(ref) ? id : []))];
  const revisions = [...others.map(([, id]) => id), ...seen.map((id) => `^${id}`)];
  const unseen = new Set(await here.lines(['rev-list', '--ignore-missing', '--stdin'], revisions));
  const stranded = others.filter(([, id]) => unseen.has(id));
  const notices = stranded.slice(-MAX_BRANCHES).map(([ref]) => {
    const what = ref.startsWith('refs/heads/')
      ? `The branch ${ref.slice('refs/heads/'.length)} in the environment`
      : 'A stash';
    return `${what} has work that no tmux-claude branch has. It is at ${savedRef(repository, ref)}.`;
  });
  const more = stranded.length - notices.length;
  return more > 0 ? [...notices, `So have ${more} more branches or stashes. ${howToList(repository)}`] : notices;
}

/** One notice for all of these left commits and tags, except those that were only rewritten. */
export async function strandedCommits(repository: HierarchyRepository, tips: Tip[]): Promise<string[]> {
  if (tips.length === 0) return [];
  const { here, there, record } = repository;
  // Agents can write a mounted repository's config, so the host runs no git in it.
  const git = record.kind === 'mount' ? there : here;
  const branches = [
    ...Object.entries(record.saved).flatMap(([ref, id]) => (isBranchOrStash(ref) ? id : [])),
    ...(await git.resolve(Object.keys(record.branches).map((name) => `refs/heads/${name}`))).flatMap((id) => id ?? []),
  ];
  const commits = await git.resolve(tips.map(([, id]) => `${id}^{commit}`));
  const refOf = new Map(tips.flatMap(([ref], index) => (commits[index] ? [[commits[index], ref]] : [])));
  const given = [record.base, record.upstream ?? record.base];
  const found = await ownWork(git, { tips: [...refOf.keys()], branches, given, amended: await amendedCommits(there) });
  if (found.length === 0) return [];
  const names = found.map(({ tip, subject }) => {
    const words = shorten(subject.replace(/\p{Cc}/gu, ' '), 60);
    return `"${words}" at ${savedRef(repository, refOf.get(tip) ?? '')}`;
  });
  const rest = names.length > MAX_COMMITS ? ` ${howToList(repository)}` : '';
  return [`Commits that were left on no branch are saved: ${someOf(names, MAX_COMMITS)}.${rest}`];
}

/** The left commits and tags that the host has. */
export function savedOffBranches({ record }: HierarchyRepository): Tip[] {
  return Object.entries(record.saved).filter(([ref]) => isLeft(ref) || ref.startsWith('refs/tags/'));
}

function isBranchOrStash(ref: string): boolean {
  return /^refs\/(heads\/|stash-)/.test(ref);
}

function howToList({ prefix, parts }: HierarchyRepository): string {
  return `See \`git for-each-ref ${prefix}/other/${parts.hierarchyId}\`.`;
}
