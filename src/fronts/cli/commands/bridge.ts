import type { Command } from 'commander';
import { runBridge } from '../../../protocol/client/bridge.ts';
import type { Session } from '../../client/session.ts';
import { plainCommand } from '../arguments.ts';

export function addBridge(program: Command, { client }: Session): void {
  plainCommand(
    program,
    'bridge [operation] [json]',
    'call one operation and print one line of JSON',
    `bridge send '{"instanceId":"exec_1","text":"Go on"}'`,
    'tmux-claude bridge spawn - < arguments.json',
  )
    .allowExcessArguments()
    .allowUnknownOption()
    .action(async (_operation, _json, _flags, command) => {
      process.exitCode = await runBridge(client, command.args);
    });
}
