import * as z from 'zod';
import { countNames, MAX_COUNT, MAX_TALLIES } from './tally.ts';

/** All that an instance has used so far, so a repeat does no harm. A new `series` starts again from nothing. */
export const usageEvent = z.object({
  type: z.literal('usage'),
  series: z.string().max(200),
  tallies: z
    .array(
      z.object({
        model: z.string().max(200),
        fast: z.boolean(),
        promptOver: z.int().nonnegative(),
        counts: z.record(z.enum(countNames), z.int().min(0).max(MAX_COUNT)),
      }),
    )
    .max(MAX_TALLIES),
});
export type UsageEvent = z.infer<typeof usageEvent>;

const dollars = z.number().min(0).max(100_000);

/** In US dollars per million tokens. */
const price = z.strictObject({
  input: dollars,
  output: dollars,
  cacheRead: dollars.optional(),
  cacheWrite5m: dollars.optional(),
  cacheWrite1h: dollars.optional(),
  fastFactor: z.number().min(0).max(100).optional(),
});
export type Price = z.infer<typeof price>;

/** By model. */
export const prices = z.record(z.string().min(1).max(200), price);
export type Prices = z.infer<typeof prices>;
