import { tmpdir } from 'node:os';
import * as z from 'zod';
import { compareWithCheckout } from '../../../git/review/carried.ts';
import { shorten } from '../../../platform/shorten.ts';
import * as fields from '../../../protocol/fields.ts';
import { operation } from '../operation.ts';
import { hostBranch, reviewArguments } from './host-branch.ts';

const commit = z.object({
  commit: z.string(),
  instanceId: z.string().nullable().describe('From its trailer'),
  author: z.string(),
  date: z.string(),
  subject: z.string(),
});

export const log = operation({
  title: "List a branch's commits",
  description:
    "List the commits of an instance's branch that the user's checkout lacks, newest first, each with the instance that made it.",
  group: 'git',
  effect: 'reads',
  hierarchyFrom: { instanceId: 'instance' },
  input: z.strictObject({ ...reviewArguments, limit: z.int().min(1).max(10_000).default(200) }),
  output: z.object({ branch: z.string(), commits: z.array(commit), more: z.boolean(), notices: fields.notices }),
  async run({ limit, ...which }, context) {
    const { git, branch, tip, notes, notices } = await hostBranch(context, which);
    const { fork, since } = await compareWithCheckout(git, tip, notes, tmpdir());
    const format = '--format=%H%n%(trailers:key=Tmux-Claude-Instance,valueonly,unfold,separator=%x20)%n%an%n%aI%n%s';
    const given = [fork, since].flatMap((id) => (id ? `^${id}` : []));
    const entries = await git.list([
      'log',
      '-z',
      '--topo-order',
      '--no-show-signature',
      `-${limit + 1}`,
      format,
      tip,
      ...given,
    ]);
    const commits = entries.slice(0, limit).map((entry) => {
      const [commit = '', instances, author = '', date = '', subject = ''] = entry.split('\n');
      return { commit, instanceId: instances?.split(' ')[0] || null, author, date, subject: shorten(subject, 200) };
    });
    return { branch, commits, more: entries.length > limit, notices };
  },
});
