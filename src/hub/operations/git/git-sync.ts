import * as z from 'zod';
import { branchName, mergeResult } from '../../../protocol/git.ts';
import { operation } from '../operation.ts';
import { branchesFor, counterpartOf, scopeArguments, scopeNames, subjectOf } from './scope.ts';

export const gitSync = operation({
  title: 'Catch a branch up',
  description: "Merge the parent's branch into an instance's, or into your own. On a conflict nothing changes.",
  group: 'git',
  callers: 'operator and leads',
  effect: 'changes',
  idempotent: true,
  hierarchyFrom: scopeNames,
  input: z.strictObject({ ...scopeArguments, baseBranch: branchName.optional().describe("Default: its parent's") }),
  output: mergeResult,
  async run({ baseBranch, ...scope }, context) {
    const { merges, signal, progress } = context;
    const branches = await branchesFor(context, scope);
    const target = branches.require(await subjectOf(context, branches, scope), 'change');
    const source = branches.require(await counterpartOf(branches, target, baseBranch), 'read');
    // Only what comes from above has been through the check already.
    const checked = source.name !== (await branches.parentOf(target))?.name && source.ownerId !== branches.hierarchyId;
    return merges.merge({ branches, source, target, checked, signal, progress });
  },
});
