import { z } from 'zod';
import { typable } from '../../claude/prompt-text.ts';
import { Failure } from '../../contract/failure.ts';
import * as fields from '../../contract/fields.ts';
import { DEFAULT_TEXT } from '../../contract/schedule.ts';
import { nextByCron } from '../../schedule/cron.ts';
import { sessionTarget } from '../../schedule/messages.ts';
import { type Moment, parseTime } from '../../schedule/time.ts';
import { activePanes, userTmuxOf } from '../../schedule/user-tmux.ts';
import { isZone, localText, requireZone, zoneOf } from '../../schedule/zone.ts';
import type { ScheduleRecord } from '../../store/schedule-records.ts';
import { type Context, operation } from '../operation.ts';

const input = z.strictObject({
  time: z.string().optional().describe('+30m, +2h, "in 30 minutes", 15:30, 09:45, 2:30pm, or an ISO 8601 time'),
  cron: z.string().optional().describe('In place of `time`, to repeat: five fields, such as "0 9 * * 1-5"'),
  timeZone: z.string().max(100).optional().describe("Such as Europe/Berlin. Default: the client's"),
  text: z
    .string()
    .max(16_000)
    .refine((text) => typable(text) !== '', { error: 'must not be empty' })
    .optional()
    .describe(`Default: "${DEFAULT_TEXT}"`),
  to: fields.instanceId.optional().describe('Default: every instance that is there when it fires'),
  allTmux: z.boolean().optional().describe("Also type it into every session of the user's own tmux, shells included"),
  dryRun: z.boolean().default(false).describe('Check everything, and store nothing'),
});
type Input = z.output<typeof input>;

const output = z.object({
  at: z.string().describe('When it first fires'),
  localTime: z.string(),
  timeZone: z.string(),
  scheduleId: z.string().nullable().describe('Null for a dry run'),
  cron: z.string().optional(),
  text: z.string().optional(),
  targets: z.array(z.string()).describe('Those that there are now'),
  notices: fields.notices,
});

interface Plan {
  action: ScheduleRecord['action'];
  targets: string[];
  notices: string[];
}

export const scheduleCreate = operation({
  title: 'Schedule a message',
  description:
    'Send a message later or repeatedly. It is stored, fires once even if the host slept through its time, and ' +
    'wakes a paused target.',
  group: 'core',
  callers: 'operator',
  effect: 'changes',
  input,
  output,
  async run(given, context): Promise<z.input<typeof output>> {
    const { schedules, origin, requestKey } = context;
    const zone = given.timeZone ?? zoneOf(origin.variables);
    const { at: due, notes } = await firstMoment(given, zone);
    // A time from now needs no zone, so one that is not known here does not stand in its way.
    const timeZone = given.timeZone !== undefined || isZone(zone) ? requireZone(zone) : 'UTC';
    const { action, targets, notices } = await planMessage(given, context);

    const { cron } = given;
    const wanted = { at: due, cron, timeZone, action };
    const { id, at } = given.dryRun ? { id: null, at: due } : await schedules.create(requestKey, wanted);
    return {
      ...{ at: new Date(at).toISOString(), localTime: localText(at, timeZone), timeZone, scheduleId: id, cron },
      ...{ text: 'text' in action ? action.text : undefined, targets, notices: [...notes, ...notices] },
    };
  },
});

async function firstMoment({ time, cron }: Input, zone: string): Promise<Moment> {
  if (time !== undefined && cron === undefined) return parseTime(time, Date.now(), zone);
  if (cron !== undefined && time === undefined) return { at: await nextByCron(cron, Date.now(), zone), notes: [] };
  throw new Failure('invalid_argument', 'A schedule needs either "time" or "cron".', 'Give exactly one of them.');
}

async function planMessage({ text = DEFAULT_TEXT, to, allTmux }: Input, { call, origin }: Context): Promise<Plan> {
  const { instances } = await call('list', {});
  const ids = instances.flatMap(({ instanceId, name }) => (!to || to === instanceId || to === name ? instanceId : []));
  if (to && ids.length === 0) throw new Failure('not_found', `Instance not found: ${to}.`, 'See `tmux-claude ls`.');
  const tmux = allTmux ? userTmuxOf(origin) : undefined;
  const targets = [...ids, ...(tmux ? (await activePanes(tmux)).map(sessionTarget) : [])];
  if (targets.length === 0) {
    const next = `Start one with \`tmux-claude up\`${tmux ? '' : ', or reach your own tmux sessions with `--all-tmux`'}.`;
    throw new Failure('not_found', `There is no instance${tmux ? ' and no tmux session' : ''} to send to.`, next);
  }
  return { action: { text, to: to && ids[0], tmux }, targets, notices: [] };
}
