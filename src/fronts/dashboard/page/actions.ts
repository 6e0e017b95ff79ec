import type { Instance } from '../view.ts';
import { call } from './api.ts';
import { plural } from './model/words.ts';
import { confirmed } from './ui/confirm.tsx';
import { toast } from './ui/toasts.tsx';

// What the buttons do. A failure is shown by the button that was pressed.

function done(message: string, notices: string[] = []): void {
  toast([message, ...notices].join('\n'), notices.length > 0 ? 'warning' : 'good');
}

export async function interrupt({ instanceId }: Instance) {
  await call('interrupt', { instanceId });
  done(`Interrupted ${instanceId}.`);
}

export async function restart({ instanceId, activity }: Instance) {
  const force = activity !== 'dead';
  const text = 'It is running. Its process and any turn in progress end; its conversation is kept.';
  if (force && !(await confirmed(`Restart ${instanceId}?`, text, 'Restart'))) return;
  await call('restart', { instanceId, force });
  done(`Restarted ${instanceId}.`);
}

export async function terminate({ instanceId }: Instance, below: number) {
  const who = below > 0 ? `It and the ${plural(below, 'instance')} below it end` : 'It ends';
  const text = `${who} for good. Commits and uncommitted changes are saved to the host first.`;
  if (!(await confirmed(`Terminate ${instanceId}?`, text, 'Terminate'))) return;
  const result = await call('terminate', { instanceId, cascade: true });
  location.hash = '#/';
  done(`Terminated ${result.terminated.join(', ')}.`, result.notices);
}

export async function pause({ hierarchyId }: Instance) {
  const text = 'All its instances stop in mid-turn, and so does its container or VM if nothing else runs there.';
  if (!(await confirmed(`Pause ${hierarchyId}?`, text, 'Pause', 'primary'))) return;
  const { paused, notices } = await call('pause', { instanceId: hierarchyId });
  if (paused.length > 0) done(`Paused ${hierarchyId}.`, notices);
  else toast([`${hierarchyId} is not paused yet.`, ...notices].join('\n'), 'bad');
}

export async function resume({ hierarchyId }: Instance) {
  done(`Resumed ${hierarchyId}.`, (await call('resume', { instanceId: hierarchyId })).notices);
}

export async function merge({ instanceId, parentId, branch, workDir }: Instance) {
  const target = parentId ? `the branch of ${parentId}` : `the branch that is checked out in ${workDir}`;
  const text = `${branch} goes into ${target}. On a conflict nothing changes.`;
  if (!(await confirmed(`Merge ${instanceId}?`, text, 'Merge', 'primary'))) return;
  const result = await (parentId ? call('git_merge', { instanceId }) : call('merge', { instanceId }));
  if (result.success) done(result.message, 'notices' in result ? result.notices : []);
  else toast(result.message, 'bad');
}

export async function startEnvironment(name: string, isVm: boolean) {
  await (isVm ? call('vm_start', { identifier: name }) : call('env_start', { name }));
  done(`${name} is running.`);
}

export async function stopEnvironment(name: string, isVm: boolean) {
  const text = 'Turns in progress are cut off. Its files are kept, and its instances come back when it starts.';
  if (!(await confirmed(`Stop ${name}?`, text, 'Stop'))) return;
  const { notices } = await (isVm ? call('vm_stop', { identifier: name }) : call('env_stop', { name }));
  done(`${name} is stopped.`, notices);
}

export async function cancelRun(runId: string) {
  const text = 'It ends for good. Its work and its files are saved, and its hierarchy is taken down.';
  if (!(await confirmed(`End the run ${runId}?`, text, 'End run'))) return;
  await call('workflow_cancel', { runId });
  done(`Cancelled ${runId}.`);
}

export async function cancelSchedule(scheduleId: string) {
  if (!(await confirmed(`Remove ${scheduleId}?`, 'It will not fire again.', 'Remove'))) return;
  await call('schedule_cancel', { scheduleId });
  done(`Cancelled ${scheduleId}.`);
}

export async function emergencyStop() {
  const text =
    'Every instance and every command that it started is ended at once. Files and conversations are kept. ' +
    'Hierarchies, messages, schedules and workflows wait until you resume them, and a workflow’s script is cut off.';
  if (!(await confirmed('Stop everything?', text, 'Stop everything'))) return;
  const result = await call('emergency_stop', {});
  if (result.success) done(`Paused ${result.paused.join(', ') || 'nothing: no hierarchy is up'}.`, result.notices);
  else toast(['Not everything has stopped.', ...result.notices].join('\n'), 'bad');
}

export async function resumeAll() {
  const text = 'All that the stop paused goes on, and schedules that fell due meanwhile fire now.';
  if (!(await confirmed('Lift the emergency stop?', text, 'Lift the stop', 'primary'))) return;
  const { success, notices } = await call('resume_all', {});
  if (success) done('The emergency stop is lifted.', notices);
  else toast(['The emergency stop is lifted, but not everything is back.', ...notices].join('\n'), 'bad');
}
