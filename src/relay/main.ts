import { setFlagsFromString } from 'node:v8';
import { messageOf } from '../platform/failure.ts';
import { runBridge } from '../protocol/client/bridge.ts';
import { Client } from '../protocol/client/client.ts';
import { relayDialer } from '../protocol/client/relay-dialer.ts';
import type { RelayIdentity } from './relay.ts';
import { joinOrBecomeRelay } from './takeover.ts';

/** Called by the hub's bootstrap line, which has just put this file in place. */
export function serve(identity: RelayIdentity): void {
  // A small heap and no optimising compiler, for a process that mostly passes bytes on. On the command line these
  // would void Node's cache of its own compiled code, and each start would take 17 ms longer.
  for (const flag of ['--semi-space-growth-factor=1', '--no-opt']) setFlagsFromString(flag);
  joinOrBecomeRelay(identity).catch((error) => {
    process.stderr.write(`${messageOf(error)}\n`, () => process.exit(1));
  });
}

// Run as a program, this file is the `tmux-claude` command inside an environment.
if (require.main === module) {
  const [command, ...args] = process.argv.slice(2);
  if (command === 'bridge') {
    void runBridge(new Client(relayDialer(process.env)), args).then((code) => {
      process.exitCode = code;
    });
  } else {
    process.stderr.write(`Inside an environment there is one command: tmux-claude bridge <operation> '<json>'\n`);
    process.exitCode = 1;
  }
}
