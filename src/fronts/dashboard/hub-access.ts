import type { InputOf, OperationName, ResultOf } from '../../hub/operations/call.ts';
import { Failure } from '../../platform/failure.ts';
import { Client } from '../../protocol/client/client.ts';
import { dial } from '../../protocol/link/socket.ts';
import { findHome, hubSocket } from '../../state/settings/home.ts';
import { hubDialer } from '../client/hub-dialer.ts';

export type Ask = <N extends OperationName>(name: N, input: InputOf<N>, signal?: AbortSignal) => Promise<ResultOf<N>>;

export interface HubAccess {
  /** Fails with `hub_unavailable` if no hub runs: an open page must not undo `hub stop`. */
  look: Ask;
  /** Starts the hub if need be, as any command does. */
  act: Ask;
  close(): Promise<unknown>;
}

export function hubAccess(variables: NodeJS.ProcessEnv, folder: string): HubAccess {
  const dialer = hubDialer(variables, folder);
  const dialOnly = async () => {
    const socket = await dial(hubSocket(findHome(variables)));
    if (socket) return socket;
    throw new Failure('hub_unavailable', 'The hub is not running.', 'Any `tmux-claude` command starts it.');
  };
  const [looker, actor] = [new Client({ ...dialer, dial: dialOnly }), new Client(dialer)];
  const through =
    (client: Client): Ask =>
    <N extends OperationName>(name: N, input: InputOf<N>, signal?: AbortSignal) =>
      client.call(name, input, { signal }) as Promise<ResultOf<N>>;
  return { look: through(looker), act: through(actor), close: () => Promise.all([looker.close(), actor.close()]) };
}
