import * as z from 'zod';
import { type Budget, isSpent, secondsIn } from '../../contract/budget.ts';
import { gauge, timeLimit, tokenLimit, usdLimit } from '../../contract/budget-fields.ts';
import { BY_OPERATOR, resumeHierarchy } from '../../hierarchy/pause.ts';
import { loadSettings } from '../../settings/settings.ts';
import { recordEvent } from '../../store/history.ts';
import { gaugesOf } from '../../usage/gauges.ts';
import { hierarchyOfRoot, rootInput } from '../instances/root.ts';
import { operation } from '../operation.ts';

export const budget = operation({
  title: 'Change a budget',
  description:
    "Set a hierarchy's limits, as totals since its start; null removes one. If its budget paused it and nothing is " +
    'spent any more, it is resumed, unless it is also on hold.',
  group: 'core',
  callers: 'operator',
  effect: 'changes',
  idempotent: true,
  input: rootInput.extend({
    tokens: tokenLimit.nullish(),
    usd: usdLimit.nullish(),
    maxTime: timeLimit.nullish().describe('Seconds, or "30m", "2h"'),
  }),
  output: z.object({
    hierarchyId: z.string(),
    budget: z.array(gauge),
    resumed: z.array(z.string()).describe('The instances that are back'),
    held: z.boolean().optional().describe('It is on hold, and so waits for `resume`'),
  }),
  async run({ instanceId, tokens, usd, maxTime }, context) {
    const { state, home, environments, origin } = context;
    const { id: hierarchyId, environment } = hierarchyOfRoot(context, instanceId);
    const { prices } = await loadSettings({ home, variables: {} });
    const given = Object.entries({ tokens, usd, seconds: maxTime && secondsIn(maxTime) }).filter(
      ([, limit]) => limit !== undefined,
    );
    const hierarchy = await state.change((draft) => {
      const before = hierarchyOfRoot(context, hierarchyId);
      const limits = Object.entries({ ...before.budget, ...Object.fromEntries(given) }).filter(([, limit]) => limit);
      const data = Object.fromEntries(limits) as Budget;
      const after = { ...before, budget: data, prices: { ...before.prices, ...prices } };
      if (after.paused?.hold && !gaugesOf(state, after).some(isSpent))
        after.paused = { ...after.paused, by: 'operator', reason: BY_OPERATOR };
      draft.put('hierarchies', hierarchyId, after);
      const text = `The budget of ${hierarchyId} is changed.`;
      if (given.length > 0) recordEvent(draft, { type: 'budget.changed', text, environment, hierarchyId, data });
      return after;
    });
    const gauges = gaugesOf(state, hierarchy);
    if (hierarchy.paused?.hold) return { hierarchyId, budget: gauges, resumed: [], held: true };
    if (hierarchy.paused?.by !== 'budget' || gauges.some(isSpent)) return { hierarchyId, budget: gauges, resumed: [] };
    await environments.visit(environment, origin);
    return { hierarchyId, budget: gauges, resumed: await resumeHierarchy(context, hierarchyId) };
  },
});
