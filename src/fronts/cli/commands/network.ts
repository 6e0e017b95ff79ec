import { Command, Option } from 'commander';
import { networkModes } from '../../../protocol/network-modes.ts';
import { networkPresets } from '../../../protocol/network-presets.ts';
import type { ResultOf, Session } from '../../client/session.ts';
import { appendList, dataCommand, plainCommand } from '../arguments.ts';
import { oneLine, paint, print, printJson, printNotices, printTable } from '../output.ts';

const WHICH = 'an environment, or an instance in it (default: the only one with an allowlist)';

export function networkFlags() {
  const mode = new Option('--network <mode>', 'what a new container can reach (default: open)').choices(networkModes);
  return new Command()
    .addOption(mode)
    .option('--network-allow <entry>', 'a domain or preset for allowlist; repeatable (default: packages)', appendList);
}

export function addNetwork(program: Command, session: Session): void {
  const network = plainCommand(program, 'network', 'see and change what containers can reach', 'network status');

  dataCommand(network, 'status [id]', 'show policies, and what was refused lately', 'network status exec_1').action(
    async (name, { json }) => {
      const { environments } = await session.call('network_status', { name });
      if (json) return printJson(environments);
      if (environments.length === 0) print('There is no environment. `tmux-claude up` makes one.');
      for (const { refused, ...policy } of environments) {
        printPolicy(policy);
        const rows = refused.map(({ at, entry, reason }) => [
          new Date(at).toLocaleTimeString(),
          entry,
          oneLine(reason),
        ]);
        if (rows.length > 0) printTable(['REFUSED', 'ENTRY TO ALLOW', 'WHY'], rows);
      }
    },
  );

  const changes = [
    ['allow', 'admit hosts, at once', ['example.com', "'*.example.com' github", 'localhost:4873 --env exec_1']],
    ['revoke', 'take hosts off the allowlist, and end their connections', ['example.com']],
  ] as const;
  for (const [verb, description, examples] of changes) {
    dataCommand(network, `${verb} <entry...>`, description, ...examples.map((each) => `network ${verb} ${each}`))
      .option('--env <name>', WHICH)
      .addHelpText('after', `\nPresets: ${[...networkPresets.keys()].join(', ')}`)
      .action(async (entries, { env: name, json }) => {
        const result = await session.call(`network_${verb}`, { entries, name });
        if (json) return printJson(result);
        printNotices(result.notices);
        printPolicy(result);
      });
  }
}

function printPolicy({ environment, network, allow }: Omit<ResultOf<'network_allow'>, 'notices'>): void {
  const allowed = network === 'open' ? 'nothing is filtered' : ["the model's API", ...allow].join(', ');
  print(`${paint('bold', environment)} (${network}): ${allowed}`);
}
