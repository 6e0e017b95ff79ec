import { reconciler } from '../../platform/async/reconciler.ts';
import { log } from '../../platform/log.ts';
import { type Gauge, gaugeText, isSpent, raiseCommand } from '../../protocol/budget.ts';
import { recordEvent } from '../../state/store/history.ts';
import type { HierarchyRecord } from '../../state/store/records.ts';
import type { Uses } from '../services.ts';
import { keepAccounts } from './accounts.ts';
import { gaugesOf, talliesIn, WARNING_SHARE } from './gauges.ts';
import { costOf } from './prices.ts';

type Needs = Uses<'state' | 'environments' | 'lifecycle'>;

/** Keeps the accounts, and holds every hierarchy to its budget, for as long as the hub runs. */
export function watchUsage(services: Needs): void {
  const { state } = services;
  const pausing = new Set<string>();

  /** A pause can take minutes, which the other hierarchies must not wait for. */
  const pause = (hierarchy: HierarchyRecord, spent: Gauge[]) => {
    const { id } = hierarchy;
    if (hierarchy.paused?.by === 'budget' || pausing.has(id)) return;
    pausing.add(id);
    const amounts = spent.map((gauge) => explain(services, hierarchy, gauge)).join(' and ');
    services.lifecycle
      .pauseForBudget(id, `Its budget is spent: ${amounts}. To go on: \`${raiseCommand(id, spent)}\`.`)
      .catch((error) => log(`Pausing ${id} failed`, error))
      .finally(() => pausing.delete(id));
  };

  const review = reconciler(
    async () => {
      await keepAccounts(services);
      const warnings: Promise<void>[] = [];
      let next = Infinity;
      for (const hierarchy of state.all('hierarchies')) {
        const gauges = gaugesOf(state, hierarchy);
        const { warned, running } = state.get('accounts', hierarchy.id) ?? {};
        for (const gauge of gauges) {
          const { kind, limit, spent } = gauge;
          const isNear = spent >= limit * WARNING_SHARE;
          if (isNear && warned?.[kind] !== limit) warnings.push(warn(services, hierarchy, gauge));
          if (kind === 'seconds' && running?.since !== undefined && spent < limit)
            next = Math.min(next, Date.now() + (limit * (isNear ? 1 : WARNING_SHARE) - spent) * 1000);
        }
        if (gauges.some(isSpent)) pause(hierarchy, gauges.filter(isSpent));
      }
      await Promise.all(warnings);
      return next;
    },
    (error) => log('Keeping accounts failed', error),
  );
  state.changes.listen(review);
  review();
}

function warn(services: Needs, hierarchy: HierarchyRecord, gauge: Gauge): Promise<void> {
  const { id: hierarchyId, environment } = hierarchy;
  return services.state.change((draft) => {
    const account = draft.get('accounts', hierarchyId);
    if (!account) return;
    draft.put('accounts', hierarchyId, { ...account, warned: { ...account.warned, [gauge.kind]: gauge.limit } });
    const text = `${hierarchyId} has used ${explain(services, hierarchy, gauge)}. It will be paused at 100%.`;
    recordEvent(draft, { type: 'budget.warning', text, environment, hierarchyId, data: { ...gauge } });
  });
}

function explain({ state }: Needs, { id, prices }: HierarchyRecord, gauge: Gauge): string {
  const isGuess = gauge.kind === 'usd' && talliesIn(state, id).some((tally) => costOf(tally, prices) === undefined);
  return `${gaugeText(gauge)}${isGuess ? ' (with an unpriced model at the highest list price)' : ''}`;
}
