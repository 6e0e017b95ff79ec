import { Command } from 'commander';
import { firingText } from '../../../automation/schedule/describe.ts';
import { durationText } from '../../../protocol/amounts.ts';
import type { ScheduleEntry } from '../../../protocol/schedule.ts';
import type { ResultOf, Session } from '../../client/session.ts';
import { dataCommand, type FlagsOf, plainCommand, withFlags } from '../arguments.ts';
import { oneLine, paint, print, printJson, printNotices, printTable } from '../output.ts';
import { workflowFlags, workflowInput, workflowSource } from './workflow-flags.ts';

export function addSchedule(program: Command, session: Session): void {
  const schedule = plainCommand(
    program,
    'schedule',
    'schedule a workflow, and list and cancel schedules',
    'schedule ls',
  );
  const examples = ['schedule workflow review.yaml 2am', 'schedule workflow review.yaml --cron "0 3 * * *" --env dev'];
  const later = dataCommand(schedule, 'workflow <file> <time>', 'run a workflow later or repeatedly', ...examples);
  withFlags(withFlags(later, timeFlags()), workflowFlags()).action(async (file, time, flags) => {
    const input = { ...(await workflowInput(flags)), ...(await workflowSource(file)), ...timeInput(time, flags) };
    const made = await session.call('schedule_workflow', input);
    if (flags.json) printJson(made);
    else printScheduled(made, `run "${oneLine(made.workflow)}"`);
  });

  dataCommand(schedule, 'ls', 'list the schedules that are still to fire', 'schedule ls --all')
    .alias('list')
    .option('--all', 'also those that are over')
    .action(async ({ all, json }) =>
      (json ? printJson : printSchedules)((await session.call('schedule_list', { all })).schedules),
    );

  dataCommand(schedule, 'cancel <id>', 'cancel a schedule', 'schedule cancel sch_5d41402a').action(
    async (scheduleId, { json }) => {
      const result = await session.call('schedule_cancel', { scheduleId });
      if (json) printJson(result);
      else print(`${scheduleId} is cancelled.`);
    },
  );
}

export function timeFlags() {
  return new Command()
    .option('--cron', 'repeat: the time is a cron expression of five fields')
    .option('--time-zone <zone>', 'such as Europe/Berlin (default: yours)')
    .option('-n, --dry-run', 'check it and show when it would fire, but store nothing');
}

export function timeInput(time: string, { cron, timeZone, dryRun }: FlagsOf<typeof timeFlags>) {
  return { ...(cron ? { cron: time } : { time }), timeZone, dryRun };
}

export function printScheduled(
  { scheduleId, at, localTime, cron, notices }: ResultOf<'schedule_create' | 'schedule_workflow'>,
  what: string,
) {
  printNotices(notices);
  print(`${scheduleId ? `${paint('bold', scheduleId)} will` : 'Dry run: it would'} ${what}`);
  print(`at ${localTime}, ${fromNow(at)}${cron ? `, and then by "${oneLine(cron)}"` : ''}.`);
  if (scheduleId) print(paint('dim', `Next: tmux-claude schedule ls, schedule cancel ${scheduleId}`));
}

function printSchedules(schedules: ScheduleEntry[]): void {
  if (schedules.length === 0) {
    print('Nothing is scheduled. Start with: tmux-claude continue +30m');
    return;
  }
  const rows = schedules.map(({ scheduleId, status, at, localTime, cron = '', text = '', to, allTmux, workflow }) => [
    scheduleId,
    at && status === 'pending' ? `${localTime} (${fromNow(at)})` : status,
    oneLine(cron),
    workflow ? 'workflow' : `${to ?? 'all'}${allTmux ? ' + tmux' : ''}`,
    oneLine(workflow ?? text),
  ]);
  printTable(['SCHEDULE', 'NEXT', 'CRON', 'TARGET', 'WHAT'], rows);
  for (const { scheduleId, lastFiring } of schedules) {
    if (!lastFiring) continue;
    const ago = durationText((Date.now() - Date.parse(lastFiring.at)) / 1000);
    print(
      paint(
        lastFiring.success ? 'dim' : 'yellow',
        `${scheduleId}, ${ago} ago: ${oneLine(firingText(lastFiring.results))}`,
      ),
    );
  }
}

function fromNow(at: string): string {
  const seconds = (Date.parse(at) - Date.now()) / 1000;
  return `in ${durationText(seconds < 55 ? seconds : Math.round(seconds / 60) * 60)}`;
}
