import type { InputOf, OperationName, ResultOf } from '../../hub/operations/call.ts';
import { Client, type OperationOptions } from '../../protocol/client/client.ts';
import { hubDialer } from '../client/hub-dialer.ts';

export type { InputOf, ResultOf };

/** A command's connection to the hub, typed by the table of operations. */
export class Session {
  readonly client: Client;

  constructor(variables = process.env, cwd = process.cwd()) {
    this.client = new Client(hubDialer(variables, cwd));
  }

  call<N extends OperationName>(name: N, input: InputOf<N>, options?: OperationOptions): Promise<ResultOf<N>> {
    return this.client.call(name, input, options) as Promise<ResultOf<N>>;
  }
}
