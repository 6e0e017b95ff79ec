import type { Command } from 'commander';
import { durationText, tokensText, usdText } from '../../../protocol/amounts.ts';
import type { ResultOf, Session } from '../../client/session.ts';
import { dataCommand } from '../arguments.ts';
import { oneLine, paint, print, printJson, printNotices, printTable } from '../output.ts';
import { printBudget } from './budget.ts';

type Report = ResultOf<'usage'>;

export function addUsage(program: Command, session: Session): void {
  dataCommand(program, 'usage [id]', 'show tokens, estimated cost and VM time', 'usage', 'usage exec_1 --json')
    .option('--all', 'also what ended more than 24 hours ago')
    .action(async (instanceId, { all, json }) =>
      (json ? printJson : printReport)(await session.call('usage', { instanceId, all })),
    );
}

function printReport({ hierarchies, instances, vms, total, pricesAsOf }: Report): void {
  if (hierarchies.length + vms.length === 0) {
    print('Nothing is up, or has ended in the last 24 hours. `usage --all` shows what ended earlier.');
    return;
  }
  const rows = hierarchies.flatMap((hierarchy) => {
    const { hierarchyId, name, seconds, environment, ended } = hierarchy;
    const label = paint('bold', hierarchyId) + (name ? ` (${name})` : '');
    const members = instances.filter((instance) => instance.hierarchyId === hierarchyId);
    const isAlone = members.length === 1 && members[0]?.instanceId === hierarchyId;
    return [
      row(label, hierarchy, `${durationText(seconds)} in ${environment}${ended ? ', ended' : ''}`),
      ...(isAlone ? [] : members).map((member) =>
        row(`  ${member.instanceId}`, member, member.terminated && !ended ? 'terminated' : ''),
      ),
    ];
  });
  if (hierarchies.length > 1) rows.push(row(paint('bold', 'total'), total, ''));
  if (rows.length > 0)
    printTable(['HIERARCHY', 'INPUT', 'OUTPUT', 'CACHE WRITE', 'CACHE READ', 'TOKENS', 'COST', 'TIME'], rows);
  for (const { hierarchyId, budget } of hierarchies) if (budget.length > 0) printBudget(hierarchyId, budget);
  for (const { name, seconds, costUsd, terminated } of vms) {
    const cost = costUsd === null ? 'unpriced' : usdText(costUsd);
    print(`VM ${name}${terminated ? ' (terminated)' : ''}: ran ${durationText(seconds)}, ${cost}`);
  }
  print(paint('dim', `Costs are estimates, from the list prices of ${pricesAsOf} and your own \`prices\` setting.`));
  printNotices(
    total.unpricedModels.map((model) => `${oneLine(model)} is unpriced. Add it to \`prices\` in config.yaml.`),
  );
}

function row(label: string, sums: Report['total'], remark: string): string[] {
  const { inputTokens, outputTokens, cacheWriteTokens, cacheReadTokens, totalTokens, costUsd, pricedCostUsd } = sums;
  const partial = pricedCostUsd > 0 ? `${usdText(pricedCostUsd)} + unpriced` : 'unpriced';
  const counts = [inputTokens, outputTokens, cacheWriteTokens, cacheReadTokens, totalTokens].map(tokensText);
  return [label, ...counts, costUsd === null ? partial : usdText(costUsd), remark];
}
