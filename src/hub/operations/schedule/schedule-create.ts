import * as z from 'zod';
import { sessionTarget } from '../../../automation/schedule/messages.ts';
import { activePanes, userTmuxOf } from '../../../automation/schedule/user-tmux.ts';
import { typable } from '../../../claude/prompt-text.ts';
import { Failure } from '../../../platform/failure.ts';
import * as fields from '../../../protocol/fields.ts';
import { DEFAULT_TEXT } from '../../../protocol/schedule.ts';
import type { MessageAction } from '../../../state/store/schedule-records.ts';
import { type Context, operation } from '../operation.ts';
import { describeWhen, resolveWhen, scheduled, whenArguments } from './when.ts';

const input = z.strictObject({
  ...whenArguments.shape,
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

const output = scheduled.extend({
  text: z.string(),
  targets: z.array(z.string()).describe('Those that there are now'),
});

export const scheduleCreate = operation({
  title: 'Schedule a message',
  description:
    'Send a message later or repeatedly. It is stored, fires once even if the host slept through its time, and ' +
    'wakes a paused target.',
  group: 'core',
  effect: 'changes',
  hierarchyFrom: { to: 'instance' },
  input,
  output,
  async run(given, context): Promise<z.input<typeof output>> {
    const { schedules, origin, requestKey } = context;
    const { when, notes } = await resolveWhen(given, origin);
    const { action, targets } = await planMessage(given, context);
    const made = given.dryRun ? when : await schedules.create(requestKey, { ...when, action });
    return { ...describeWhen(made), text: action.text, targets, notices: notes };
  },
});

async function planMessage(
  { text = DEFAULT_TEXT, to, allTmux }: Input,
  { call, origin }: Context,
): Promise<{ action: MessageAction; targets: string[] }> {
  const { instances } = await call('list', {});
  const ids = instances.flatMap(({ instanceId, name }) => (!to || to === instanceId || to === name ? instanceId : []));
  if (to && ids.length === 0) throw new Failure('not_found', `Instance not found: ${to}.`, 'See `tmux-claude ls`.');
  const tmux = allTmux ? userTmuxOf(origin) : undefined;
  const targets = [...ids, ...(tmux ? (await activePanes(tmux)).map(sessionTarget) : [])];
  if (targets.length === 0) {
    const next = `Start one with \`tmux-claude up\`${tmux ? '' : ', or reach your own tmux sessions with `--all-tmux`'}.`;
    throw new Failure('not_found', `There is no instance${tmux ? ' and no tmux session' : ''} to send to.`, next);
  }
  return { action: { text, to: to && ids[0], tmux }, targets };
}
