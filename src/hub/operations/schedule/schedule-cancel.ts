import * as z from 'zod';
import { operation } from '../operation.ts';

export const scheduleCancel = operation({
  title: 'Cancel a schedule',
  description: 'Cancel a schedule, so that it fires no more.',
  group: 'core',
  effect: 'changes',
  idempotent: true,
  input: z.strictObject({ scheduleId: z.string().max(200) }),
  output: z.object({ success: z.literal(true), scheduleId: z.string() }),
  async run({ scheduleId }, { schedules }) {
    await schedules.cancel(scheduleId);
    return { success: true as const, scheduleId };
  },
});
