export const countNames = [
  'replies',
  'input',
  'output',
  'cacheWrite5m',
  'cacheWrite1h',
  'cacheRead',
  'webSearches',
] as const;
export type Counts = Record<(typeof countNames)[number], number>;

/** The sum of replies that have one price. */
export interface Tally {
  model: string;
  fast: boolean;
  /** The largest of `PROMPT_STEPS` that their prompts exceeded, or 0. */
  promptOver: number;
  counts: Counts;
}

/** The sizes of a prompt, in tokens, above which some model costs more. */
export const PROMPT_STEPS = [100_000, 200_000];
export const MAX_TALLIES = 50;
export const MAX_COUNT = 1e14;

export function countsBy(count: (name: keyof Counts) => number): Counts {
  return Object.fromEntries(countNames.map((name) => [name, count(name)])) as Counts;
}

export function tokensIn({ input, output, cacheWrite5m, cacheWrite1h, cacheRead }: Counts): number {
  return input + output + cacheWrite5m + cacheWrite1h + cacheRead;
}

/** One tally for each price. Beyond the limit, the rest go together under a model that has no price. */
export function combine(tallies: Tally[], join = (a: number, b: number) => a + b): Tally[] {
  const byPrice = new Map<string, Tally>();
  const keyOf = ({ model, fast, promptOver }: Tally) => `${fast} ${promptOver} ${model}`;
  for (const given of tallies) {
    const fits = byPrice.has(keyOf(given)) || byPrice.size < MAX_TALLIES - 1;
    const tally = fits ? given : { ...given, model: 'other', fast: false, promptOver: 0 };
    const before = byPrice.get(keyOf(tally))?.counts;
    const counts = countsBy((name) => Math.min(MAX_COUNT, join(before?.[name] ?? 0, tally.counts[name])));
    byPrice.set(keyOf(tally), { ...tally, counts });
  }
  return [...byPrice.values()];
}
