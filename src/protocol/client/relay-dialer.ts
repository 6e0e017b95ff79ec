import { poll } from '../../platform/async/poll.ts';
import { Failure } from '../../platform/failure.ts';
import { dial } from '../link/socket.ts';
import { RELAY_VARIABLE, TOKEN_VARIABLE } from '../vocabulary.ts';
import type { Dialer } from './client.ts';

/** Long enough for one relay to be replaced by another. */
const DIAL_TIMEOUT_MS = 10_000;

/** An instance's way to the hub. */
export function relayDialer(variables: NodeJS.ProcessEnv): Dialer {
  const path = variables[RELAY_VARIABLE];
  return {
    token: variables[TOKEN_VARIABLE],
    async dial() {
      if (!path) throw new Failure('forbidden', 'This shell belongs to no instance.', 'Run the command on the host.');
      const socket = await poll(() => dial(path), DIAL_TIMEOUT_MS);
      if (!socket) throw new Failure('unreachable', "This environment's relay does not answer.", 'Try again later.');
      return socket;
    },
  };
}
