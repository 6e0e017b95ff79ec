#!/usr/bin/env node
import { createRequire } from 'node:module';
import type { runFrequent } from './frequent-commands.ts';

const [, , command = ''] = process.argv;

// Scripts call these over and over, so they are a bundle of their own, which starts sooner.
if (['ls', 'send', 'read', 'up', 'hub', 'bridge'].includes(command)) {
  const bundle: { runFrequent: typeof runFrequent } = createRequire(import.meta.url)('./frequent-commands.cjs');
  await bundle.runFrequent();
} else {
  const { run } = await import('./run.ts');
  // The MCP server stays up for as long as its client, and so loads no other command.
  const add =
    command === 'mcp' ? (await import('./commands/mcp.ts')).addMcp : (await import('./all-commands.ts')).addAllCommands;
  await run(add);
}
