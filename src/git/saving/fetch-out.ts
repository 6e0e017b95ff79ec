import { Failure, toFailure } from '../../platform/failure.ts';
import type { BranchRecord, GitWorkspaceRecord } from '../../state/store/records.ts';
import type { Git } from '../git.ts';
import type { Quota } from './quota.ts';
import { receivePack } from './receive-pack.ts';

const MAX_STRANDED = 10;
/** What moving a ref adds to the reflogs, at most. */
const REFLOG_BYTES = 512;
const OBJECT_ID = /^[0-9a-f]{40}([0-9a-f]{24})?$/;

export interface Ends {
  here: Git;
  there: Git;
  /** `refs/tmux-claude/<storeId>` */
  prefix: string;
  hierarchyId: string;
}

/**
 * Brings every branch and stash of the environment's clone to hidden refs on the host, or `only` that ref, and resolves
 * with what is now saved. The clone is not trusted: its objects are checked, and it has no say in where they go.
 */
export async function fetchOut(ends: Ends, record: GitWorkspaceRecord, quota: Quota, only?: string) {
  const { here, there } = ends;
  const tips = await listTips(there);
  const changed = Object.entries(tips).filter(([ref, id]) => record.saved[ref] !== id && ref === (only ?? ref));
  if (changed.length === 0) return record.saved;

  const refs = changed.filter(([ref]) => !Object.hasOwn(record.saved, ref)).length;
  quota.add({ refs, bytes: changed.length * REFLOG_BYTES });
  const name = `${ends.prefix}/${ends.hierarchyId}`.replace(/^refs\//, '').replaceAll('/', '-');
  const wanted = changed.map(([, id]) => id);
  const receive = (known: string[]) => quota.attempt(() => receivePack({ here, there, quota, name, wanted, known }));
  await receive([record.base, ...Object.values(record.saved)]).catch((error) => {
    if (toFailure(error).code !== 'git_failed') throw error;
    // Either end may have pruned a commit that was saved earlier.
    return receive(record.head ? [record.head] : []);
  });

  const updates = changed.map(([ref, id]) => `update ${savedRef(ends, record, ref)}\0${id}\0\0`);
  // An agent may rewrite the carried changes out of its history, and `merge` still needs them.
  if (record.base !== record.head)
    updates.push(`update ${ends.prefix}/${ends.hierarchyId}.carried\0${record.base}\0\0`);
  // The reflog keeps commits that an agent later rewrites.
  await here.run(['update-ref', '--create-reflog', '-z', '--stdin'], updates.join(''));
  return { ...record.saved, ...Object.fromEntries(changed) };
}

/** Notices of commits that are saved, but on no branch that the user sees: an agent's own branches, and stashes. */
export async function strandedWork(ends: Ends, record: GitWorkspaceRecord): Promise<string[]> {
  const isOurs = (ref: string) =>
    ref.startsWith('refs/heads/host/') || branchOf(record, ref.replace(/^refs\/heads\//, '')) !== undefined;
  const refs = Object.entries(record.saved);
  const seen = [record.base, ...refs.flatMap(([ref, id]) => (isOurs(ref) ? id : []))];
  const notices: string[] = [];
  for (const [ref, id] of refs.filter(([name, tip]) => !isOurs(name) && tip !== record.head).slice(-MAX_STRANDED)) {
    if (
      !(await ends.here.run(
        ['rev-list', '-1', '--ignore-missing', '--stdin'],
        [id, ...seen.map((commit) => `^${commit}`), ''].join('\n'),
      ))
    )
      continue;
    const what = ref.startsWith('refs/heads/')
      ? `The branch ${ref.slice('refs/heads/'.length)} in the environment`
      : 'A stash';
    notices.push(`${what} has work that no tmux-claude branch has. It is at ${savedRef(ends, record, ref)}.`);
  }
  return notices;
}

function savedRef({ prefix, hierarchyId }: Ends, record: GitWorkspaceRecord, ref: string): string {
  const own = branchOf(record, ref.replace(/^refs\/heads\//, ''))?.savedAs;
  return `${prefix}/${own ?? `other/${hierarchyId}/${ref.replace(/^refs\//, '').replace(/[%/]/g, encodeURIComponent)}`}`;
}

export function branchOf({ branches }: GitWorkspaceRecord, branch: string): BranchRecord | undefined {
  return Object.hasOwn(branches, branch) ? branches[branch] : undefined;
}

export async function listTips(there: Git): Promise<Record<string, string>> {
  const listing = await there.run(['for-each-ref', '--format=%(refname) %(objectname)', 'refs/heads', 'refs/stash']);
  const tips = listing.split('\n').flatMap((line) => (line ? [line.split(' ')] : []));
  if (tips.some(([ref]) => ref === 'refs/stash')) {
    const stashes = (await there.run(['rev-list', '--walk-reflogs', 'refs/stash'])).split('\n').filter(Boolean);
    tips.push(...stashes.map((id) => [`refs/stash-${id.slice(0, 12)}`, id]));
  }
  if (!tips.every(([ref = '', id = '']) => /^refs\/[^\0]+$/.test(ref) && OBJECT_ID.test(id))) {
    const cause = "The environment's clone lists malformed branches.";
    throw new Failure('git_failed', cause, 'Look at it with `tmux-claude env shell`.');
  }
  // Copied: V8 keeps a whole string alive for a piece of it, so each branch's tip would hold a listing of all.
  return structuredClone(Object.fromEntries(tips.filter(([ref]) => ref !== 'refs/stash')));
}
