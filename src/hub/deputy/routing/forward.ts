import type { z } from 'zod';
import { digestOf } from '../../../platform/digest.ts';
import type { JsonObject } from '../../../platform/json.ts';
import type { Context, Operation } from '../../operations/operation.ts';
import { checked } from '../host/channel.ts';
import type { Deputies } from '../host/deputies.ts';
import type { Deputy } from '../host/deputy.ts';

/** An operator's call, on its way through the router. */
export interface Routed<Input = JsonObject> {
  name: string;
  operation: Operation;
  input: Input;
  context: Context;
  deputies: Deputies;
}

/** All that a deputy learns of the client's variables. */
const HARMLESS_VARIABLES = ['TZ', 'HOME'];
const MAX_NOTE_CHARACTERS = 500;

/** The same for every repeat of one call. */
export function requestIdOf({ requestKey }: Context): string {
  return digestOf(requestKey, 32);
}

export function operationCall({ name, input, context }: Routed<unknown>) {
  const { origin, signal, progress } = context;
  const variables = Object.fromEntries(
    Object.entries(origin.variables).filter(([key]) => HARMLESS_VARIABLES.includes(key)),
  );
  const params = { name, input, requestId: requestIdOf(context), origin: { cwd: origin.cwd, variables } };
  return {
    params,
    options: { signal, onNote: (note: unknown) => progress(String(note).slice(0, MAX_NOTE_CHARACTERS)) },
  };
}

/** Has the deputy run the call. A lost link only delays it, and the deputy answers a repeat without redoing it. */
export async function forward<O extends Operation = Operation>(
  deputy: Deputy,
  call: Routed<unknown>,
  beforeSending?: () => void,
): Promise<z.output<O['output']>> {
  const { params, options } = operationCall(call);
  const changes = call.operation.effect !== 'reads';
  if (changes) deputy.uses++;
  const reply = await deputy.connection.callUntilAnswered('operation', params, { ...options, beforeSending });
  const result = checked(call.operation.output, reply, deputy.environment, call.name);
  // So that its events are on the host, and the mirror knows of new instances, when the caller hears back.
  if (changes) await deputy.refresh().catch(() => {});
  return result as z.output<O['output']>;
}

/** Starts the deputy's machine if it is stopped. Resolves with whether it was. */
export async function powerOn({ environments, origin }: Context, deputy: Deputy): Promise<boolean> {
  const { environment } = deputy;
  deputy.uses++;
  await deputy.fetching;
  await environments.prepareForClient(environment, origin);
  if (environments.status(environment) !== 'stopped') return false;
  await environments.start(environment);
  return true;
}
