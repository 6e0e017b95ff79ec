import * as z from 'zod';

/** One thing that happened. */
export const historyEvent = z.object({
  /** Rises by one with each event, and is never reused. */
  sequence: z.int(),
  at: z.string(),
  /** `subject.verb`, such as `instance.spawned`. */
  type: z.string(),
  /** One line for a person. */
  text: z.string(),
  environment: z.string().optional(),
  hierarchyId: z.string().optional(),
  instanceId: z.string().optional(),
  data: z.record(z.string(), z.union([z.string(), z.number(), z.boolean(), z.null()])).optional(),
});

export type HistoryEvent = z.infer<typeof historyEvent>;
