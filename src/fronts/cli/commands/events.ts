import type { Command } from 'commander';
import { retry } from '../../../platform/async/retry.ts';
import { toFailure } from '../../../platform/failure.ts';
import type { HistoryEvent } from '../../../protocol/history.ts';
import { EVENTS_KEPT } from '../../../state/store/history.ts';
import { runningHubDialer } from '../../client/hub-dialer.ts';
import { type InputOf, type ResultOf, Session } from '../../client/session.ts';
import { SilentHub } from '../../client/silent-hub.ts';
import { dataCommand, type FlagsOf, parseCount } from '../arguments.ts';
import { oneLine, paint, plural, print, printJson, printJsonLine, printRemark, type Style } from '../output.ts';

const LAST_BEFORE_FOLLOWING = 20;
const LONG_POLL_SECONDS = 3600;
const BACK_OFF = { firstMs: 250, longestMs: 250 };

const STYLES: Partial<Record<string, Style>> = {
  'hierarchy.finished': 'green',
  'merge.landed': 'green',
  'hierarchy.failed': 'red',
  'hierarchy.needs_input': 'yellow',
  'environment.unreachable': 'yellow',
  'merge.conflict': 'yellow',
};

export function addEvents(program: Command, session: Session): void {
  eventsCommand(program).action((flags) => printEvents(session, flags));
}

function eventsCommand(program: Command) {
  return dataCommand(
    program,
    'events',
    'print the history of all that happened, oldest first',
    'events --hierarchy exec_1',
    'events --follow --type hierarchy,merge --json',
  )
    .option('-f, --follow', 'keep printing as things happen; with --json, one event a line')
    .option(
      '-n, --last <count>',
      `only the newest (default: all, or ${LAST_BEFORE_FOLLOWING} with --follow)`,
      parseCount,
    )
    .option('--after <sequence>', 'only those after this sequence number', parseCount)
    .option('--instance <id>', 'only what concerns this instance')
    .option('--hierarchy <id>', 'only what concerns this hierarchy')
    .option('--env <name>', 'only what concerns this environment')
    .option('--type <types>', 'only these types or subjects, with commas between', (text) => text.split(','));
}

async function printEvents(session: Session, flags: FlagsOf<typeof eventsCommand>): Promise<void> {
  const { follow, json, after, last = follow ? LAST_BEFORE_FOLLOWING : EVENTS_KEPT } = flags;
  const filter = {
    instanceId: flags.instance,
    hierarchyId: flags.hierarchy,
    environment: flags.env,
    types: flags.type,
  };
  const input = { ...filter, limit: 1000, last: Math.min(last, EVENTS_KEPT) };
  const events: HistoryEvent[] = [];
  let page = { cursor: after, hasMore: true };
  while (page.hasMore) {
    const next = await session.call('events', { ...input, cursor: page.cursor });
    remarkOnMissed(next);
    events.push(...next.events);
    page = next;
  }
  if (json && !follow) return printJson(events);
  const show = json ? printJsonLine : printEvent;
  for (const event of events) show(event);
  if (follow) await followFrom({ ...input, cursor: page.cursor }, show);
  else if (events.length === 0) print('There are no such events.');
}

/** Waits for the next hub when one ends, and starts none: that would undo a `hub stop`. */
async function followFrom(input: InputOf<'events'>, show: (event: HistoryEvent) => void): Promise<never> {
  const onFailure = (error: unknown, failures: number) => {
    if (error instanceof SilentHub && failures === 1)
      printRemark(`note: ${error.message} Waiting for the next.`, 'yellow');
    if (!['hub_unavailable', 'hub_restarting'].includes(toFailure(error).code)) throw error;
  };
  const session = new Session(process.env, process.cwd(), runningHubDialer);
  try {
    for (let { cursor } = input; ; ) {
      const nextPage = () => session.call('events', { ...input, cursor, timeoutSeconds: LONG_POLL_SECONDS });
      const page = await retry(nextPage, { backOff: BACK_OFF, onFailure });
      remarkOnMissed(page);
      for (const event of page.events) show(event);
      cursor = page.cursor;
    }
  } finally {
    await session.client.close();
  }
}

function remarkOnMissed({ missed }: ResultOf<'events'>): void {
  if (missed > 0) printRemark(`note: left out ${plural(missed, 'event')} that the hub no longer keeps`, 'yellow');
}

function printEvent({ at, type, text }: HistoryEvent): void {
  const time = new Date(at);
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString();
  const stamp = local.slice(0, 19).replace('T', ' ');
  print(`${paint('dim', stamp)}  ${paint(STYLES[type], oneLine(type).padEnd(23))}  ${oneLine(text)}`);
}
