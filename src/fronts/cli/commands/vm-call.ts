import type { OperationName } from '../../../hub/operations/table.ts';
import { Failure, type FailureCode, toFailure } from '../../../platform/failure.ts';
import type { InputOf, ResultOf, Session } from '../../client/session.ts';
import { withProgress } from '../progress.ts';
import { askYesOrNo } from '../yes-or-no.ts';

const BAD_ARGUMENTS = 2;
const OPERATION_FAILED = 3;
const GENERAL: FailureCode[] = ['internal', 'invalid_settings', 'hub_unavailable', 'hub_restarting', 'store_unusable'];

export type VmCall = ReturnType<typeof vmCall>;

/** Calls an operation, with live progress if it has a `label`, and gives a failure the exit code of its kind. */
export function vmCall(session: Session) {
  return <N extends OperationName>(name: N, input: InputOf<N>, label?: string): Promise<ResultOf<N>> => {
    const call = (onProgress?: (message: string) => void) => session.call(name, input, { onProgress });
    return (label ? withProgress(label, call, true) : call()).catch((error: unknown) => {
      const { code } = toFailure(error);
      if (!GENERAL.includes(code)) process.exitCode = code === 'invalid_argument' ? BAD_ARGUMENTS : OPERATION_FAILED;
      throw error;
    });
  };
}

export function badArguments(message: string, next: string): Failure {
  process.exitCode = BAD_ARGUMENTS;
  return new Failure('invalid_argument', message, next);
}

/** Fails unless the person says yes. */
export async function confirm(question: string): Promise<void> {
  if (!process.stdin.isTTY) throw badArguments(`There is no terminal to ask: ${question}`, 'Pass --yes to go ahead.');
  if (!(await askYesOrNo(question, process.stderr)))
    throw new Failure('cancelled', 'Nothing was changed.', 'Answer y to go ahead.');
}
