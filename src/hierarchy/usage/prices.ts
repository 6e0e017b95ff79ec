import type { Tally } from '../../protocol/tally.ts';
import type { Price, Prices } from '../../protocol/usage.ts';

// Anthropic's list prices. A test holds the current models' to what the pinned Claude Code charges.

export const PRICES_AS_OF = '2026-12-25';

interface ListPrice extends Price {
  /** What every token of a reply is multiplied by when its prompt has more than `over` tokens. */
  longPrompt?: { over: number; input: number; output: number };
}

const OLD_OPUS = { input: 15, output: 75 };
const OLD_SONNET = { input: 3, output: 15, longPrompt: { over: 200_000, input: 2, output: 1.5 } };

const LIST: Record<string, ListPrice> = {
  'claude-fable-5-2': { input: 8, output: 40, cacheRead: 0.2, fastFactor: 2 },
  'claude-fable-5-1': { input: 10, output: 50, cacheRead: 0.25 },
  'claude-fable-5': { input: 10, output: 50 },
  'claude-mythos-5-2': { input: 8, output: 40, cacheRead: 0.2, fastFactor: 2 },
  'claude-mythos-5-1': { input: 10, output: 50, cacheRead: 0.25 },
  'claude-mythos-5': { input: 10, output: 50 },
  'claude-opus-5-6': { input: 4, output: 20, cacheRead: 0.2, fastFactor: 2 },
  'claude-opus-5-5': { input: 4, output: 20, cacheRead: 0.2, fastFactor: 2 },
  'claude-opus-5': { input: 5, output: 25, fastFactor: 2 },
  'claude-opus-4-8': { input: 5, output: 25, fastFactor: 2 },
  'claude-opus-4-7': { input: 5, output: 25 },
  'claude-opus-4-6': { input: 5, output: 25 },
  'claude-opus-4-5': { input: 5, output: 25 },
  'claude-opus-4-1': OLD_OPUS,
  'claude-opus-4': OLD_OPUS,
  'claude-sonnet-5-6': { input: 2, output: 10, cacheRead: 0.1 },
  'claude-sonnet-5-5': { input: 2, output: 10, cacheRead: 0.1 },
  'claude-sonnet-5': { input: 2, output: 10 },
  'claude-sonnet-4-6': { input: 3, output: 15 },
  'claude-sonnet-4-5': OLD_SONNET,
  'claude-sonnet-4': OLD_SONNET,
  'claude-haiku-5-5': { input: 0.1, output: 0.5, longPrompt: { over: 100_000, input: 5, output: 5 } },
  'claude-haiku-4-5': { input: 1, output: 5 },
  'claude-3-5-haiku': { input: 0.8, output: 4 },
};

const WEB_SEARCH_USD = 0.01;

/** In US dollars. Undefined if its price is not known. */
export function costOf(tally: Tally, own: Prices = {}): number | undefined {
  const names = [tally.model, plainName(tally.model)];
  const [price] = [own, LIST].flatMap((table) =>
    names.flatMap((name) => (Object.hasOwn(table, name) && table[name]) || []),
  );
  return price && (!tally.fast || price.fastFactor !== undefined) ? charge(tally, price) : undefined;
}

/** For a budget, which an unknown model must not slip past: that one costs as much as the dearest in the list. */
export function cautiousCostOf(tally: Tally, own?: Prices): number {
  return costOf(tally, own) ?? charge(tally, { ...OLD_OPUS, fastFactor: 2 });
}

/** Without the date, and without what Bedrock and Vertex add. */
function plainName(model: string): string {
  return model.replace(/^.*anthropic[./]/, '').replace(/([-@]\d{8})?(-v\d+(:\d+)?)?(\[1m\])?$/, '');
}

function charge({ counts, fast, promptOver }: Tally, price: ListPrice): number {
  const { input, output, longPrompt, fastFactor = 1 } = price;
  const { cacheRead = input / 10, cacheWrite5m = input * 1.25, cacheWrite1h = input * 2 } = price;
  const factors = longPrompt && promptOver >= longPrompt.over ? longPrompt : { input: 1, output: 1 };
  const prompt =
    counts.input * input +
    counts.cacheRead * cacheRead +
    counts.cacheWrite5m * cacheWrite5m +
    counts.cacheWrite1h * cacheWrite1h;
  const millionths = prompt * factors.input + counts.output * output * factors.output;
  return (millionths * (fast ? fastFactor : 1)) / 1e6 + counts.webSearches * WEB_SEARCH_USD;
}
