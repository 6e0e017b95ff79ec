import * as z from 'zod';
import { countsBy, type Tally, tokensIn } from '../../protocol/tally.ts';
import type { Prices } from '../../protocol/usage.ts';
import type { UsageRecord } from '../../state/store/usage-records.ts';
import { costOf } from './prices.ts';

export const sums = z.object({
  replies: z.number(),
  inputTokens: z.number().describe('Not counting the cache'),
  outputTokens: z.number(),
  cacheWriteTokens: z.number(),
  cacheReadTokens: z.number(),
  totalTokens: z.number().describe('All four kinds'),
  costUsd: z.number().nullable().describe('An estimate. Null if a model has no price'),
  pricedCostUsd: z.number().describe('The part of it that has a price'),
  unpricedModels: z.array(z.string()),
});
export type Sums = z.infer<typeof sums>;

export interface Charge {
  tally: Tally;
  usd: number | undefined;
}

export function talliesOf({ earlier, tallies }: UsageRecord): Tally[] {
  return [...earlier, ...tallies];
}

export function chargesOf(record: UsageRecord, prices: Prices): Charge[] {
  return talliesOf(record).map((tally) => ({ tally, usd: costOf(tally, prices) }));
}

export function sumOf(charges: Charge[]): Sums {
  const counts = countsBy((name) => charges.reduce((sum, { tally }) => sum + tally.counts[name], 0));
  const pricedCostUsd = roundedUsd(charges.reduce((sum, { usd = 0 }) => sum + usd, 0));
  const unpricedModels = [...new Set(charges.flatMap(({ tally, usd }) => (usd === undefined ? tally.model : [])))];
  return {
    replies: counts.replies,
    inputTokens: counts.input,
    outputTokens: counts.output,
    cacheWriteTokens: counts.cacheWrite5m + counts.cacheWrite1h,
    cacheReadTokens: counts.cacheRead,
    totalTokens: tokensIn(counts),
    costUsd: unpricedModels.length > 0 ? null : pricedCostUsd,
    pricedCostUsd,
    unpricedModels,
  };
}

export function roundedUsd(usd: number): number {
  return Math.round(usd * 1e8) / 1e8;
}
