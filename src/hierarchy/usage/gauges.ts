import { amountText, type Gauge, limitKinds } from '../../protocol/budget.ts';
import { type Tally, tokensIn } from '../../protocol/tally.ts';
import type { HierarchyRecord } from '../../state/store/records.ts';
import type { State } from '../../state/store/state.ts';
import { cautiousCostOf } from './prices.ts';
import { elapsedMs } from './stopwatch.ts';
import { roundedUsd, talliesOf } from './sums.ts';

export const WARNING_SHARE = 0.8;

/** Each limit that the hierarchy has, with how much of it is used. */
export function gaugesOf(
  state: State,
  { id, budget, prices }: Pick<HierarchyRecord, 'id' | 'budget' | 'prices'>,
): Gauge[] {
  if (!budget) return [];
  const tallies = talliesIn(state, id);
  const spent = {
    tokens: tallies.reduce((sum, { counts }) => sum + tokensIn(counts), 0),
    usd: roundedUsd(tallies.reduce((sum, tally) => sum + cautiousCostOf(tally, prices), 0)),
    seconds: elapsedMs(state.get('accounts', id)?.running ?? { ms: 0 }) / 1000,
  };
  return limitKinds.flatMap((kind) => (budget[kind] ? { kind, limit: budget[kind], spent: spent[kind] } : []));
}

export function talliesIn(state: State, hierarchyId: string): Tally[] {
  return state.all('usage').flatMap((record) => (record.hierarchyId === hierarchyId ? talliesOf(record) : []));
}

/** The warnings that stand, in words that change only when a limit does. */
export function budgetWarnings(state: State, hierarchyId: string): string[] {
  const { budget } = state.get('hierarchies', hierarchyId) ?? {};
  const { warned } = state.get('accounts', hierarchyId) ?? {};
  return limitKinds.flatMap((kind) =>
    budget?.[kind] && budget[kind] === warned?.[kind]
      ? `${hierarchyId} has passed ${WARNING_SHARE * 100}% of its budget of ${amountText(kind, budget[kind])}`
      : [],
  );
}
