import { spawnSync } from 'node:child_process';
import { errnoOf, Failure } from '../../../platform/failure.ts';
import type { ResultOf } from '../../client/session.ts';

/** Pushes what `prepare_pr` made, and returns the address of its pull request. */
export function openPullRequest(
  { checkout, remote, branch, base, commit, replaceable, title, body }: ResultOf<'prepare_pr'>,
  draft: boolean,
): string {
  const env = process.stdin.isTTY ? process.env : { ...process.env, GIT_TERMINAL_PROMPT: '0' };
  const run = (program: string, args: string[], input = '') =>
    spawnSync(program, args, { cwd: checkout, env, input, encoding: 'utf8' });
  if (errnoOf(run('gh', ['--version']).error) === 'ENOENT') {
    throw new Failure(
      'missing_tool',
      "GitHub's gh is not installed, and nothing was pushed.",
      'Install it, and run `gh auth login`.',
    );
  }
  const ref = `refs/heads/${branch}`;
  // A squash rewrites the branch, which is right only where it holds nothing but an earlier push of ours.
  const [there = ''] = run('git', ['ls-remote', '--', remote, ref]).stdout.split('\t');
  const force = replaceable.includes(there) ? [`--force-with-lease=${ref}:${there}`] : [];
  const push = run('git', ['push', ...force, '--', remote, `${commit}:${ref}`]);
  if (push.status !== 0)
    throw new Failure('git_failed', `git push failed: ${push.stderr.trim()}`, 'Fix what git reports and try again.');

  const options = [
    `--head=${branch}`,
    `--title=${title}`,
    '--body-file=-',
    ...(base ? [`--base=${base}`] : []),
    ...(draft ? ['--draft'] : []),
  ];
  const created = run('gh', ['pr', 'create', ...options], body);
  const url = created.status === 0 ? created.stdout.trim() : /already exists:\s*(\S+)/.exec(created.stderr)?.[1];
  if (url !== undefined) return url;
  throw new Failure(
    'git_failed',
    `${branch} was pushed, but gh failed: ${created.stderr.trim()}`,
    'Fix what gh reports and try again.',
  );
}
