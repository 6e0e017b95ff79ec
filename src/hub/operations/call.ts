import type { z } from 'zod';
import type { Origin } from '../../protocol/calls.ts';
import type { OperationName, Operations } from './table.ts';

export type { OperationName };
export type InputOf<N extends OperationName> = z.input<Operations[N]['input']>;
export type ResultOf<N extends OperationName> = z.output<Operations[N]['output']>;

export interface CallOptions {
  /** At most 200 characters. A repeat of a change with the same name and id is answered, not redone. */
  requestId?: string;
  /** The folder and variables of the client on whose behalf it is made. Without it there are none. */
  origin?: Origin;
  signal?: AbortSignal;
  progress?: (message: string) => void;
}

/**
 * Calls an operation from inside the hub, as the operator, whoever called the code that uses it.
 * A handler that returns what this gives must state its return type, or the table's type depends on itself.
 */
export type Call = <N extends OperationName>(name: N, input: InputOf<N>, options?: CallOptions) => Promise<ResultOf<N>>;
