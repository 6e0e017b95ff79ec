import type { InputOf, OperationName, ResultOf } from '../../hub/operations/call.ts';
import { Client, type OperationOptions } from '../../protocol/client/client.ts';
import { hubDialer } from './hub-dialer.ts';

export type { InputOf, ResultOf };

/** A connection to the hub, typed by the table of operations. */
export class Session {
  readonly client: Client;

  constructor(variables = process.env, cwd = process.cwd(), dialer = hubDialer) {
    this.client = new Client(dialer(variables, cwd));
  }

  readonly call = <N extends OperationName>(name: N, input: InputOf<N>, options?: OperationOptions) =>
    this.client.call(name, input, options) as Promise<ResultOf<N>>;
}
