import * as z from 'zod';
import { describeSchedule, isOpen } from '../../../automation/schedule/describe.ts';
import { scheduleEntry } from '../../../protocol/schedule.ts';
import { operation } from '../operation.ts';

export const scheduleList = operation({
  title: 'List schedules',
  description: 'List the schedules that are still to fire, soonest first, with what became of their last firing.',
  group: 'core',
  effect: 'reads',
  input: z.strictObject({
    all: z.boolean().default(false).describe('Also the last 100 that are over'),
    scheduleId: z.string().max(200).optional().describe('Only this one'),
    waitSeconds: z.number().min(0).max(3600).default(0).describe('With `scheduleId`: wait this long for it to be over'),
  }),
  output: z.object({ schedules: z.array(scheduleEntry) }),
  async run({ all, scheduleId, waitSeconds }, { state, schedules, signal }) {
    if (scheduleId !== undefined) {
      await state.changes.until(() => !isOpen(schedules.get(scheduleId)), { timeoutMs: waitSeconds * 1000, signal });
      return { schedules: [describeSchedule(schedules.get(scheduleId))] };
    }
    const records = state.all('schedules').filter((record) => all || isOpen(record));
    return { schedules: records.sort((a, b) => (a.ended ?? a.at) - (b.ended ?? b.at)).map(describeSchedule) };
  },
});
