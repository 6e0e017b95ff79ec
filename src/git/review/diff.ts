import { Failure } from '../../platform/failure.ts';
import type { ChangedFile } from '../../protocol/git.ts';
import { MAX_OUTPUT_CHARACTERS } from '../../protocol/vocabulary.ts';
import type { Git } from '../git.ts';

const MAX_LISTED_FILES = 500;
const STATUSES: Record<string, ChangedFile['status']> = { A: 'added', D: 'deleted', R: 'renamed' };

export interface DiffRequest {
  paths?: string[];
  cursor?: string;
}

/** What changes from `base` to `tip`: the files, and one page of the patch. */
export async function diff(git: Git, base: string, tip: string, { paths = [], cursor = '0' }: DiffRequest) {
  if (!/^\d+$/.test(cursor))
    throw new Failure('invalid_argument', `"${cursor}" is no cursor of a diff.`, 'Leave it out.');
  const literal = git.with({ GIT_LITERAL_PATHSPECS: '1', GIT_CONFIG_PARAMETERS: "'core.quotePath=false'" });
  for (const path of paths) {
    const isIn = (commit: string) => literal.run(['ls-tree', '--full-tree', commit, '--', path]);
    if (!(await isIn(tip)) && !(await isIn(base))) {
      throw new Failure(
        'not_found',
        `There is no path "${path}" on either side.`,
        'Give it from the top of the repository.',
      );
    }
  }
  const compare = (...options: string[]) => ['diff-tree', '-r', '-M', ...options, base, tip, '--', ...paths];
  const [files, whole] = await Promise.all([changedFiles(literal, compare), literal.run(compare('--patch'))]);
  const start = Number(cursor);
  const patch = (whole && `${whole}\n`).slice(start, start + MAX_OUTPUT_CHARACTERS).replace(/[\ud800-\udbff]$/, '');
  const end = start + patch.length;
  return {
    base,
    files: start === 0 ? files.slice(0, MAX_LISTED_FILES) : [],
    patch,
    cursor: end <= whole.length && patch ? `${end}` : undefined,
  };
}

async function changedFiles(git: Git, compare: (...options: string[]) => string[]): Promise<ChangedFile[]> {
  // All the raw entries come first, then the counts in the same order. A rename has two paths in each.
  const fields = await git.list(compare('-z', '--raw', '--numstat'));
  const files: ChangedFile[] = [];
  let at = 0;
  while (fields[at]?.startsWith(':')) {
    const status = STATUSES[/ ([A-Z])\d*$/.exec(fields[at++] ?? '')?.[1] ?? ''] ?? 'modified';
    const from = status === 'renamed' ? fields[at++] : undefined;
    files.push({ path: fields[at++] ?? '', status, from, added: null, removed: null });
  }
  for (const file of files) {
    const [added, removed] = (fields[at] ?? '').split('\t');
    if (added !== '-') Object.assign(file, { added: Number(added), removed: Number(removed) });
    at += file.from === undefined ? 1 : 3;
  }
  return files;
}
