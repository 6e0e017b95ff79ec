import * as z from 'zod';

export const DEFAULT_TEXT = 'Plz continue';

export const scheduleStatus = z.enum(['pending', 'firing', 'fired', 'failed', 'cancelled']);
export type ScheduleStatus = z.infer<typeof scheduleStatus>;

export const firingResult = z.object({
  target: z.string().describe('An instance, "tmux:" and a session, or "workflow"'),
  outcome: z
    .enum(['delivered', 'queued', 'held', 'started', 'skipped', 'failed'])
    .describe('skipped: what the firing before began is not over'),
  reason: z.string().optional(),
  messageId: z.string().optional(),
  runId: z.string().optional(),
});
export type FiringResult = z.infer<typeof firingResult>;

export const scheduleEntry = z.object({
  scheduleId: z.string(),
  status: scheduleStatus,
  at: z.string().nullable().describe('When it fires next'),
  localTime: z.string().nullable().describe('The same on the clock of its time zone'),
  cron: z.string().optional(),
  timeZone: z.string(),
  text: z.string().optional().describe('Its beginning'),
  to: z.string().optional(),
  allTmux: z.boolean().optional(),
  workflow: z.string().optional(),
  created: z.string(),
  lastFiring: z
    .object({ due: z.string(), at: z.string(), success: z.boolean(), results: z.array(firingResult) })
    .optional(),
});
export type ScheduleEntry = z.infer<typeof scheduleEntry>;
