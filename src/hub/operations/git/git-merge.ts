import * as z from 'zod';
import { accessibleInstance } from '../../../hierarchy/access.ts';
import { Failure } from '../../../platform/failure.ts';
import { branchName, mergeResult } from '../../../protocol/git.ts';
import { type Context, operation } from '../operation.ts';
import { branchesFor, counterpartOf, type Scope, scopeArguments, scopeNames, subjectOf } from './scope.ts';

export const pairArguments = {
  ...scopeArguments,
  source_branch: branchName.optional().describe('In place of an id'),
  target_branch: branchName.optional().describe("Default: the branch of the source's parent"),
};

export const strategy = z
  .enum(['auto', 'manual', 'force', 'ours', 'theirs'])
  .default('auto')
  .describe('"ours" and "theirs" settle conflicting lines for the target or the source; the others are a plain merge');

export const gitMerge = operation({
  title: 'Merge a branch',
  description:
    "Merge a child's branch into its parent's. The merge is made aside and must pass the project's check; on a " +
    'conflict or a failure nothing changes.',
  group: 'git',
  callers: 'operator and leads',
  effect: 'changes',
  idempotent: true,
  lengthy: true,
  hierarchyFrom: { ...scopeNames, source_branch: 'branch', target_branch: 'branch' },
  input: z.strictObject({ ...pairArguments, strategy }),
  output: mergeResult,
  async run({ strategy: wanted, ...given }, context) {
    const { merges, signal, progress } = context;
    const named = given.source_branch === undefined ? context.roster.find(given.instanceId ?? '') : undefined;
    const parent = context.roster.find(named?.parentId ?? '');
    if (named && parent && named.place?.root === parent.place?.root) {
      const { id } = accessibleInstance(context, named.id);
      const { name } = await (await branchesFor(context, given)).ofInstance(id);
      const message = `${id} works in the folder of ${parent.id}, so there is nothing to merge. \`git_commit\` commits its files.`;
      return { success: true, status: 'up_to_date' as const, source: name, target: name, conflicts: [], message };
    }
    const strategy = wanted === 'ours' || wanted === 'theirs' ? wanted : undefined;
    return merges.merge({ ...(await pairFor(context, given)), strategy, checked: true, signal, progress });
  },
});

export async function pairFor(
  context: Context,
  { source_branch, target_branch, ...scope }: Scope & { source_branch?: string; target_branch?: string },
) {
  if (scope.instanceId === undefined && source_branch === undefined) {
    throw new Failure('invalid_argument', 'Nothing is named to merge.', 'Pass `instanceId` or `source_branch`.');
  }
  const branches = await branchesFor(context, scope, source_branch, target_branch);
  const source = branches.require(await subjectOf(context, branches, scope, source_branch), 'read');
  const { caller } = context;
  const isLoose = !source.ownerId && target_branch === undefined;
  const target = isLoose
    ? await branches.ofInstance(scope.instanceId ?? caller?.id ?? branches.hierarchyId)
    : await counterpartOf(branches, source, target_branch);
  return { branches, source, target: branches.require(target, 'change') };
}
