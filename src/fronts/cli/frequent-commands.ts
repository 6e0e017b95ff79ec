import { addBridge } from './commands/bridge.ts';
import { addConversation } from './commands/conversation.ts';
import { addHub } from './commands/hub.ts';
import { addLs } from './commands/ls.ts';
import { addUp } from './commands/up.ts';
import { run } from './run.ts';

/** Has each command that main.ts sends here. */
export function runFrequent(): Promise<void> {
  return run((program, session) => {
    for (const add of [addLs, addConversation, addUp, addHub, addBridge]) add(program, session);
  });
}
