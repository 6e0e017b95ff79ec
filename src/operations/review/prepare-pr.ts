import { tmpdir } from 'node:os';
import { z } from 'zod';
import { Failure } from '../../contract/failure.ts';
import * as fields from '../../contract/fields.ts';
import { listConflicts } from '../../contract/git.ts';
import { compare, withoutCarried } from '../../workspace/review/carried.ts';
import { operation } from '../operation.ts';
import { hostBranch, reviewArguments } from './host-branch.ts';

/** The push and `gh` are left to the client, which has the user's terminal and credentials. */
export const preparePr = operation({
  title: 'Prepare a pull request',
  description: "Make the commit to push for an instance's branch, without the changes that were carried in.",
  callers: 'operator',
  effect: 'reads',
  input: z.strictObject({ ...reviewArguments, squash: z.boolean().default(false) }),
  output: z.object({
    checkout: z.string(),
    remote: z.string(),
    branch: z.string(),
    base: z.string().optional(),
    commit: z.string(),
    title: z.string(),
    body: z.string(),
    notices: fields.notices,
  }),
  async run({ squash, ...which }, context) {
    const { git, branch, tip, notices, title, summary, message } = await hostBranch(context, which);
    const [head, current] = [await git.commitOf('HEAD'), await git.ask(['symbolic-ref', '--quiet', '--short', 'HEAD'])];
    const setting = async (key: string) => current && (await git.ask(['config', `branch.${current}.${key}`]));
    const remotes = (await git.run(['remote'])).split('\n').filter(Boolean);
    const tracked = await setting('remote');
    const remote = [tracked, 'origin', remotes[0]].find((name) => name && remotes.includes(name));
    if (!remote)
      throw new Failure('wrong_state', `${git.folder} has no remote.`, 'Add one with `git remote add origin URL`.');

    const comparison = await compare(git, tip, head, tmpdir());
    const onto = comparison.snapshot ? head : comparison.fork;
    const nothing = new Failure(
      'wrong_state',
      `${branch} has nothing that your checkout lacks.`,
      'Check out the branch that it should go into.',
    );
    if (!onto || comparison.fork === tip) throw nothing;
    const replay = { tip, comparison, onto, message, squash, scratch: tmpdir() };
    const { commit, conflicts } =
      comparison.snapshot || squash ? await withoutCarried(git, replay) : { commit: tip, conflicts: [] };
    if (!commit) {
      const cause = `${branch} builds on your uncommitted changes to ${listConflicts(conflicts)}, which are never pushed.`;
      throw new Failure('wrong_state', cause, 'Commit those first.');
    }
    if (commit === onto) throw nothing;
    const base = remote === tracked ? (await setting('merge'))?.replace(/^refs\/heads\//, '') : undefined;
    return { checkout: git.folder, remote, branch, base, commit, title, body: summary ?? '', notices };
  },
});
