import type { Git } from '../git.ts';

// Tells commits that hold work of their own from earlier versions of what a branch has. It decides only what is named.

interface Commit {
  id: string;
  parents: string[];
  /** The author's date and the subject, which a rebase and a cherry-pick keep. */
  origin: string;
  subject: string;
  /** The blob that it puts at each path that it changes. */
  changes: Map<string, string>;
}

interface Question {
  tips: string[];
  /** Work that the user knows of, beside the repository's own branches. */
  branches: string[];
  /** What the agents started from. */
  given: string[];
  amended: Set<string>;
}

/** Each line of work behind `tips` that no branch has in any version: its tip, and its newest such commit's subject. */
export async function ownWork(git: Git, { tips, branches, given, amended }: Question) {
  const not = (ids: string[]) => ids.map((id) => `^${id}`);
  const left = await read(git, [...tips, ...not([...branches, ...given])], ['--not', '--branches']);
  if (left.size === 0) return [];
  const [origins, contents] = [new Map<string, Commit[]>(), new Set<string>()];
  const know = (commit: Commit) => {
    origins.set(commit.origin, [...(origins.get(commit.origin) ?? []), commit]);
    for (const [path, blob] of commit.changes) contents.add(`${blob} ${path}`);
  };
  for (const commit of (await read(git, [...branches, ...not(given)])).values()) know(commit);

  const isRewritten = ({ id, origin, changes }: Commit) =>
    amended.has(id) || origins.get(origin)?.some((twin) => [...changes.keys()].every((path) => twin.changes.has(path)));
  const parents = new Set([...left.values()].flatMap((commit) => commit.parents));
  const visited = new Set<string>();
  const found: { tip: string; subject: string }[] = [];
  for (const tip of [...left.keys()].filter((id) => !parents.has(id))) {
    // A squash keeps only the last version of each file.
    const overwritten = new Set<string>();
    const isNew = ([path, blob]: [string, string]) => !overwritten.has(path) && !contents.has(`${blob} ${path}`);
    const own: Commit[] = [];
    const queue = [tip];
    for (const id of queue) {
      const commit = left.get(id);
      if (!commit || visited.has(id)) continue;
      visited.add(id);
      // A merge has no work of its own, and a stash that was dropped was mostly applied.
      const isPlain = commit.parents.length < 2 && !/^(index|untracked files) on /.test(commit.subject);
      const hasNews = commit.changes.size === 0 || [...commit.changes].some(isNew);
      if (isPlain && hasNews && !isRewritten(commit)) own.push(commit);
      for (const path of commit.changes.keys()) overwritten.add(path);
      queue.push(...commit.parents);
    }
    if (own[0]) found.push({ tip, subject: own[0].subject });
    for (const commit of own) know(commit);
  }
  return found;
}

/** The commits that `git commit --amend` has replaced on a branch. */
export async function amendedCommits(there: Git): Promise<Set<string>> {
  const { stdout } = await there.attempt([...LOG, '--walk-reflogs', '--format=%H %gD %gs', '--branches', '--']);
  const amended = new Set<string>();
  const wasAmend = new Map<string, boolean>();
  for (const [, id = '', branch = '', action = ''] of stdout.matchAll(/^(\w+) (\S+)@\{\d+\} (.*)$/gm)) {
    if (wasAmend.get(branch)) amended.add(id);
    wasAmend.set(branch, action.startsWith('commit (amend)'));
  }
  return amended;
}

const LOG = ['log', '--no-show-signature', '--no-color'];

/** Newest first. */
async function read(git: Git, revisions: string[], more: string[] = []): Promise<Map<string, Commit>> {
  const options = ['--ignore-missing', '--raw', '--root', '--no-renames', '--no-abbrev', '--format=%H %P%x09%at %s'];
  const commits = new Map<string, Commit>();
  let changes = new Map<string, string>();
  for (const line of await git.lines([...LOG, ...options, '--stdin', ...more], revisions)) {
    const [start = '', rest = ''] = line.split(/\t(.*)/s);
    const [id = '', ...words] = start.trim().split(' ');
    if (id.startsWith(':')) changes.set(rest, words[2] ?? '');
    else {
      changes = new Map();
      commits.set(id, { id, parents: words, origin: rest, subject: rest.replace(/^\d* /, ''), changes });
    }
  }
  return commits;
}
