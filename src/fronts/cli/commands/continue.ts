import { type Command, Option } from 'commander';
import { type FailureCode, toFailure } from '../../../platform/failure.ts';
import { DEFAULT_TEXT } from '../../../protocol/schedule.ts';
import type { Session } from '../../client/session.ts';
import { dataCommand, type JsonFlag, withFlags } from '../arguments.ts';
import { oneLine, paint, plural, print, printJson, printRemark } from '../output.ts';
import { printScheduled, timeFlags, timeInput } from './schedule.ts';

/** Those of tmux-claude-mcp-server's scheduled_continue, where a usage error is 1. */
const REFUSAL_CODES: Partial<Record<FailureCode, number>> = { invalid_time: 2, not_found: 3 };
const NOT_DELIVERED = 5;

const HELP = `
Exit codes:
  0 scheduled   1 usage or error   2 bad time   3 nobody to send to   5 with --wait: nobody got it`;

export function addContinue(program: Command, session: Session): void {
  const command = dataCommand(
    program,
    'continue <time>',
    'send a message to all instances later',
    'continue +30m',
    'continue 2:30am -m "Go on with the tests" --to exec_1',
    'continue --cron "0 9 * * 1-5" -m "Report your progress"',
  )
    .option('-m, --message <text>', `what to send (default: "${DEFAULT_TEXT}")`)
    .option('--to <id>', 'only to this instance')
    .option('--all-tmux', 'also to every session of your own tmux server, shells included')
    .option('-v, --verbose', 'name every target');
  withFlags(command, timeFlags())
    .addOption(new Option('--wait', 'stay until it has fired; Ctrl-C cancels it').conflicts(['cron', 'dryRun']))
    .addHelpText('after', HELP)
    // Leaves a usage error to commander's own exit, with 1.
    .exitOverride(() => {})
    .action(async (time, flags) => {
      const { message: text, to, allTmux, json, verbose, wait } = flags;
      const made = await session
        .call('schedule_create', { ...timeInput(time, flags), text, to, allTmux })
        .catch((error) => {
          process.exitCode = REFUSAL_CODES[toFailure(error).code];
          throw error;
        });
      const waiting = wait && made.scheduleId ? awaitFiring(session, made.scheduleId, flags) : undefined;
      if (!json) {
        const whom = to ? made.targets[0] : 'all instances';
        const now = to && !allTmux ? '' : ` (${plural(made.targets.length, 'target')} now)`;
        printScheduled(
          made,
          `send "${oneLine(made.text)}" to ${whom}${allTmux ? ' and your tmux sessions' : ''}${now}`,
        );
        if (verbose) for (const target of made.targets) print(`  ${oneLine(target)}`);
      } else if (!waiting) printJson(made);
      process.exitCode = await waiting;
    });
}

async function awaitFiring(session: Session, scheduleId: string, { json }: JsonFlag): Promise<number> {
  let cancelling: Promise<unknown> | undefined;
  const cancel = () => {
    // It may have fired just now, and then that is what is reported.
    cancelling ??= session
      .call('schedule_cancel', { scheduleId })
      .catch((error) => printRemark(toFailure(error).message));
  };
  process.once('SIGINT', cancel).once('SIGTERM', cancel);
  for (;;) {
    const [schedule] = (await session.call('schedule_list', { scheduleId, waitSeconds: 3600 })).schedules;
    if (!schedule || schedule.at) continue;
    await cancelling;
    const { status, lastFiring } = schedule;
    if (json) printJson(schedule);
    else if (!lastFiring) print(`${scheduleId} is cancelled.`);
    else if (lastFiring.results.length === 0) print('There was nobody to send to.');
    else
      for (const { target, outcome, reason = '' } of lastFiring.results)
        print(
          `${oneLine(target)}: ${paint(outcome === 'failed' ? 'red' : undefined, outcome)}. ${oneLine(reason)}`.trimEnd(),
        );
    return status === 'failed' ? NOT_DELIVERED : 0;
  }
}
