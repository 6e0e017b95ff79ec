import { Git, identityVariables } from '../../../git/git.ts';
import { branchNotesOf, keepBranchNotes, namedBranchOf } from '../../../git/review/branch-notes.ts';
import { inspectSource } from '../../../git/workspace/source.ts';
import { identityIn } from '../../../git/workspace/starting-point.ts';
import { delegationOf, mirroredInstance } from '../../../hierarchy/delegation.ts';
import { openBranches } from '../../../hierarchy/merging/branches.ts';
import { Scope } from '../../../platform/async/scope.ts';
import { host } from '../../../platform/commands.ts';
import { Failure, toFailure } from '../../../platform/failure.ts';
import { shorten } from '../../../platform/shorten.ts';
import * as fields from '../../../protocol/fields.ts';
import type { BranchNotes, InstanceRecord } from '../../../state/store/records.ts';
import { hostPath } from '../host-path.ts';
import type { Context } from '../operation.ts';
import { bringFromDeputy } from './from-deputy.ts';

export const reviewArguments = {
  instanceId: fields.instanceId.describe('An id or name. It need not be running any more'),
  workDir: fields.path
    .optional()
    .describe("Your checkout. Default: the hierarchy's own, or after `down` the current folder"),
};

/** An instance's branch as the host has it, brought up to date if the instance still runs. */
export async function hostBranch(context: Context, { instanceId, workDir }: { instanceId: string; workDir?: string }) {
  const { state, roster, origin } = context;
  const instance = roster.find(instanceId);
  const delegation = delegationOf(state, instanceId);
  const folder =
    workDir === undefined
      ? ((instance && roster.hierarchyOf(instance).workDir) ?? delegation?.workDir ?? origin.cwd)
      : hostPath(workDir, origin);
  const { repository } = await inspectSource(folder);
  if (!repository)
    throw new Failure('invalid_argument', `${folder} is not in a git repository.`, 'Run this in your checkout.');
  const { checkout, gitDir } = repository;
  const scope = new Scope();
  scope.follow(context.signal);
  const plain = new Git(host, checkout).within(scope);
  const git = plain.with(identityVariables(await identityIn(plain)));
  const notices = instance ? await fetchWork(context, instance) : await bringFromDeputy(context, instanceId);

  const branch =
    instance?.place?.branch ??
    (delegation && mirroredInstance(delegation, instanceId)?.branch) ??
    namedBranchOf(state, gitDir, instanceId) ??
    `tmux-claude/${instanceId}`;
  const workspaces = state.all('workspaces').flatMap((workspace) => ('branches' in workspace ? workspace : []));
  const running = workspaces.find(
    (workspace) => workspace.gitDir === gitDir && Object.hasOwn(workspace.branches, branch),
  );
  const notes = branchNotesOf(state, gitDir, branch, running);
  const savedRef = `refs/tmux-claude/${state.storeId}/${notes.savedAs ?? instance?.id ?? instanceId}`;
  const saved = await git.commitOf(savedRef);
  const visible = await git.commitOf(`refs/heads/${branch}`);
  // The visible branch lags while it is checked out. If it has commits of the operator's own, it is theirs.
  const isBehind = saved && (!visible || (await git.isAncestor(visible, saved)));
  const tip = isBehind ? saved : visible;
  if (!tip)
    throw new Failure('not_found', `${checkout} has no branch ${branch}.`, 'See `git branch --list "tmux-claude/*"`.');
  if (!visible) {
    // With this message in its reflog, the branch follows later work again.
    const { code } = await git.attempt([
      'update-ref',
      '--create-reflog',
      '-m',
      'tmux-claude',
      `refs/heads/${branch}`,
      tip,
      '',
    ]);
    if (code === 0) notices.push(`${branch} was missing, and has been restored from ${savedRef}.`);
  }
  if (saved && !(await git.isAncestor(saved, tip))) {
    notices.push(`This is ${branch} as you left it. It lacks later work, which is at ${saved.slice(0, 12)}.`);
  }

  const own = instance && { task: instance.task, summary: instance.result?.summary ?? instance.agent.lastMessage };
  const { task, summary } = own ?? notes;
  const title = shorten(task?.trim().split('\n')[0] || `Work of ${branch}`, 72);
  const message = [title, summary].filter(Boolean).join('\n\n').replaceAll('\0', '');
  const remember = (more: BranchNotes) =>
    state.change((draft) => keepBranchNotes(state, draft, gitDir, branch, { ...notes, ...more }));
  return { git, branch, tip, notes, remember, notices, title, summary, message };
}

async function fetchWork(context: Context, instance: InstanceRecord): Promise<string[]> {
  const { roster, environments, workspaces, signal } = context;
  if (environments.status(roster.hierarchyOf(instance).environment) !== 'running') return [];
  const branches = await openBranches(context, instance.hierarchyId, undefined, signal);
  const trouble = await branches.finished(await branches.ofInstance(instance.id)).then(
    () => [],
    (error) => [toFailure(error).message],
  );
  const early =
    roster.standing(instance) === 'settled'
      ? []
      : [`${instance.id} is not settled; this is what it has committed so far.`];
  return [...trouble, ...(await workspaces.save(instance.hierarchyId, signal)), ...early];
}
