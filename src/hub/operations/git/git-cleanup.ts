import * as z from 'zod';
import { cleanUp } from '../../../hierarchy/merging/cleanup.ts';
import { branchName } from '../../../protocol/git.ts';
import { operation } from '../operation.ts';
import { branchesToChange, scopeArguments, scopeNames, subjectOf } from './scope.ts';

export const gitCleanup = operation({
  title: 'Delete merged branches',
  description:
    'Delete a branch whose work is merged, and end its settled instance. With nothing named, delete all merged ' +
    'branches whose instances are gone. Unmerged and uncommitted work is never dropped.',
  group: 'git',
  callers: 'operator and leads',
  listedForInstances: false,
  effect: 'destroys',
  idempotent: true,
  hierarchyFrom: { ...scopeNames, branch: 'branch' },
  input: z.strictObject({
    ...scopeArguments,
    branch: branchName.optional().describe('In place of an id'),
    force: z
      .boolean()
      .default(false)
      .describe('Delete the named branch though it is unmerged. Its commits stay under refs/tmux-claude/'),
  }),
  output: z.object({
    success: z.boolean(),
    deleted: z.array(z.string()),
    kept: z.array(z.object({ branch: z.string(), reason: z.string() })),
  }),
  async run({ branch: name, force, ...scope }, context) {
    const branches = await branchesToChange(context, scope, name);
    const isNamed = name !== undefined || scope.instanceId !== undefined;
    const named = isNamed && branches.require(await subjectOf(context, branches, scope, name), 'change');
    const result = { deleted: [] as string[], kept: [] as { branch: string; reason: string }[] };
    for (const branch of named ? [named] : branches.all().filter(({ owner }) => !owner)) {
      const reason = await cleanUp(context, branches, branch, force && isNamed);
      if (reason) result.kept.push({ branch: branch.name, reason });
      else result.deleted.push(branch.name);
    }
    return { success: !isNamed || result.kept.length === 0, ...result };
  },
});
