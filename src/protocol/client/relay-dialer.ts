import { poll } from '../../platform/async/poll.ts';
import { Failure } from '../../platform/failure.ts';
import { dial } from '../link/socket.ts';
import { RELAY_VARIABLE, TOKEN_VARIABLE } from '../vocabulary.ts';
import type { Dialer } from './dialer.ts';

/** Long enough for one relay to be replaced by another. */
const DIAL_TIMEOUT_MS = 10_000;
/** Long enough for the hub to replace a relay that is frozen, after which the call is repeated. */
const PATIENCE = { first: 60, later: 60 };

/** An instance's way to the hub. While the hub is away or silent, the relay holds its calls for the next one. */
export function relayDialer(variables: NodeJS.ProcessEnv): Dialer {
  const path = variables[RELAY_VARIABLE];
  const silence = () => new Failure('unreachable', "This environment's relay does not answer.", 'Try again later.');
  return {
    token: variables[TOKEN_VARIABLE],
    patience: PATIENCE,
    explainSilence: async () => silence(),
    async dial() {
      if (!path) throw new Failure('forbidden', 'This shell belongs to no instance.', 'Run the command on the host.');
      const socket = await poll(() => dial(path), DIAL_TIMEOUT_MS);
      if (!socket) throw silence();
      return socket;
    },
  };
}
