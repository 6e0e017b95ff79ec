import { type Command, InvalidArgumentError } from 'commander';
import { TOKEN_VARIABLE, type ToolGroup, toolGroups } from '../../../protocol/vocabulary.ts';
import type { Session } from '../../client/session.ts';
import { plainCommand } from '../arguments.ts';

export function addMcp(program: Command, { client }: Session): void {
  plainCommand(
    program,
    'mcp',
    'serve the operations as MCP tools on stdio',
    'claude mcp add tmux-claude -s user -- tmux-claude mcp',
  )
    .option('--tools <groups>', `list only these groups of tools: ${toolGroups.join(',')}`, parseGroups)
    .action(async ({ tools }) => {
      const { serveMcp } = await import('../../mcp/server.ts');
      await serveMcp(client, tools, !process.env[TOKEN_VARIABLE]);
    });
}

function parseGroups(list: string): ToolGroup[] {
  return list.split(',').map((name) => {
    const group = toolGroups.find((known) => known === name.trim());
    if (!group) throw new InvalidArgumentError(`The groups are ${toolGroups.join(', ')}.`);
    return group;
  });
}
