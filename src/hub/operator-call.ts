import { randomUUID } from 'node:crypto';
import type { Dispatcher } from './dispatcher.ts';
import type { Call, CallOptions, InputOf, OperationName, ResultOf } from './operations/call.ts';

/** The parts of a hub get this before there is a dispatcher, which is made from them. */
export function operatorCall(dispatcher: () => Dispatcher): Call {
  return async <N extends OperationName>(name: N, input: InputOf<N>, options: CallOptions = {}) => {
    const { requestId = randomUUID(), origin, signal = new AbortController().signal, progress } = options;
    // Lets a part call from its constructor.
    await Promise.resolve();
    signal.throwIfAborted();
    const note = (message: unknown) => progress?.(String(message));
    return (await dispatcher().call({ name, input, requestId, origin }, { signal, note })) as ResultOf<N>;
  };
}
