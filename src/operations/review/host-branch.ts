import { Failure } from '../../contract/failure.ts';
import * as fields from '../../contract/fields.ts';
import { shorten } from '../../contract/shorten.ts';
import { openBranches } from '../../teamwork/branches.ts';
import { branchOf } from '../../workspace/fetch-out.ts';
import { Git, identityVariables } from '../../workspace/git.ts';
import { host } from '../../workspace/machine.ts';
import { inspectSource } from '../../workspace/source.ts';
import { identityIn } from '../../workspace/starting-point.ts';
import { hostPath } from '../host-path.ts';
import type { Context } from '../operation.ts';

export const reviewArguments = {
  instanceId: fields.instanceId.describe('An id or name. It need not be running any more'),
  workDir: fields.path
    .optional()
    .describe("Your checkout. Default: the hierarchy's own, or after `down` the current folder"),
};

/** An instance's branch as the host has it, brought up to date if the instance still runs. */
export async function hostBranch(context: Context, { instanceId, workDir }: { instanceId: string; workDir?: string }) {
  const { state, roster, workspaces, environments, origin } = context;
  const instance = roster.find(instanceId);
  const hierarchy = instance && roster.hierarchyOf(instance);
  const folder = workDir === undefined ? (hierarchy?.workDir ?? origin.cwd) : hostPath(workDir, origin);
  const { repository } = await inspectSource(folder);
  if (!repository)
    throw new Failure('invalid_argument', `${folder} is not in a git repository.`, 'Run this in your checkout.');
  const plain = new Git(host, repository.checkout);
  const git = plain.with(identityVariables(await identityIn(plain)));

  const notices: string[] = [];
  if (hierarchy && environments.reach(hierarchy.environment) === 'running') {
    const branches = await openBranches(context, hierarchy.id);
    const own = await branches.ofInstance(instanceId);
    await branches.finished(own);
    notices.push(...(await workspaces.save(hierarchy.id)));
    if (instance && roster.standing(instance) !== 'settled')
      notices.push(`${instance.id} is not settled; this is what it has committed so far.`);
  }
  const branch = instance?.place?.branch ?? `tmux-claude/${instanceId}`;
  const workspace = hierarchy && state.get('workspaces', hierarchy.id);
  const saved =
    workspace && 'saved' in workspace && branchOf(workspace, branch)
      ? workspace.saved[`refs/heads/${branch}`]
      : undefined;
  const visible = await git.commitOf(`refs/heads/${branch}`);
  // The operator may have added commits of their own on top.
  const tip =
    saved && (await git.commitOf(saved)) && !(visible && (await git.isAncestor(saved, visible))) ? saved : visible;
  if (!tip)
    throw new Failure(
      'not_found',
      `${repository.checkout} has no branch ${branch}.`,
      'See `git branch --list "tmux-claude/*"`.',
    );

  const root = instance && { task: instance.task, summary: instance.result?.summary ?? instance.agent.lastMessage };
  const { task, summary } = root ?? state.get('summaries', `${repository.gitDir} ${branch}`) ?? {};
  const title = shorten(task?.trim().split('\n')[0] || `Work of ${branch}`, 72);
  const message = [title, summary].filter(Boolean).join('\n\n').replaceAll('\0', '');
  return { git, branch, tip, notices, title, summary, message };
}
