import * as z from 'zod';
import type { Branch, Branches } from '../../../hierarchy/merging/branches.ts';
import type { TrialResult } from '../../../hierarchy/merging/conflict-warnings.ts';
import { branchName, conflict } from '../../../protocol/git.ts';
import { type Context, operation } from '../operation.ts';
import { branchesFor, counterpartOf, scopeArguments, scopeNames, subjectOf } from './scope.ts';

export const clash = z.object({ branches: z.array(z.string()), files: z.array(conflict) });

const result = z.object({
  hasConflicts: z.boolean(),
  conflicts: z.array(clash),
  trialMerges: z.number().describe('How many it took; a pair that has not changed takes none'),
});

export const gitConflicts = operation({
  title: 'Find conflicts',
  description:
    'Try merges without changing anything, uncommitted changes included: of two branches, of an instance with its ' +
    'parent and siblings, or of everything in a hierarchy.',
  group: 'git',
  callers: 'operator and leads',
  listedForInstances: false,
  effect: 'reads',
  hierarchyFrom: { ...scopeNames, branch1: 'branch', branch2: 'branch' },
  input: z.strictObject({ ...scopeArguments, branch1: branchName.optional(), branch2: branchName.optional() }),
  output: result,
  async run({ branch1, branch2, ...scope }, context) {
    const branches = await branchesFor(context, scope, branch1, branch2);
    const subject = branches.require(await subjectOf(context, branches, scope, branch1), 'read');
    if (branch1 !== undefined || branch2 !== undefined) {
      const other =
        branch2 === undefined ? await counterpartOf(branches, subject, undefined) : await branches.named(branch2);
      const { verdicts, merges } = await context.conflictWatcher.clashes(branches, [
        [subject, branches.require(other, 'read')],
      ]);
      // Asked about these two, the answer is what merging them would give.
      return shape({ merges, verdicts: verdicts.map((verdict) => ({ ...verdict, conflicts: verdict.reported })) });
    }
    const parent = scope.instanceId === undefined ? undefined : await branches.parentOf(subject);
    const all = branches.below(parent ?? subject).filter(({ owner, name }) => owner || name === subject.name);
    return findClashes(
      context,
      branches,
      all.filter(({ name }) => name !== (parent ?? subject).name),
      parent && subject,
    );
  },
});

/** Each of `open` against its parent and its siblings among them; or only the pairs that `only` is in. */
export async function findClashes({ conflictWatcher }: Context, branches: Branches, open: Branch[], only?: Branch) {
  const parents = await Promise.all(open.map((branch) => branches.parentOf(branch)));
  const pairs = open.flatMap((branch, index) => {
    const parent = parents[index];
    const siblings = open.filter((_other, at) => at > index && parents[at]?.name === parent?.name);
    return [...(parent ? [parent] : []), ...siblings].map((other): [Branch, Branch] => [branch, other]);
  });
  return shape(
    await conflictWatcher.clashes(
      branches,
      pairs.filter((pair) => !only || pair.some(({ name }) => name === only.name)),
      // The hub has looked at the others whenever their tools ran.
      only && [only],
    ),
  );
}

function shape({ verdicts, merges }: { verdicts: TrialResult[]; merges: number }): z.input<typeof result> {
  const clashes = verdicts.filter((verdict) => verdict.conflicts.length > 0);
  const conflicts = clashes.map(({ one, other, conflicts: files }) => ({ branches: [one.name, other.name], files }));
  return { hasConflicts: conflicts.length > 0, conflicts, trialMerges: merges };
}
