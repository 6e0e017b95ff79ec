// `tmux-claude/client`: the operations, without the time and memory that loading Pulumi takes.

import type { InputOf, OperationName, ResultOf } from '../../hub/operations/call.ts';
import { Session } from '../client/session.ts';

export { Failure, type FailureCode } from '../../platform/failure.ts';
export type { InputOf, OperationName, ResultOf };

export interface ClientOptions {
  /** What relative paths start from. Default: the process's own folder. */
  cwd?: string;
  /** Where credentials and `TMUX_CLAUDE_*` settings come from. Default: the process's own variables. */
  env?: Record<string, string | undefined>;
}

export interface CallOptions {
  signal?: AbortSignal;
  onProgress?: (message: string) => void;
}

export interface TmuxClaudeClient {
  /** Rejects with a `Failure`. A hub that restarts under the call is called again, and the effect happens once. */
  call<N extends OperationName>(name: N, input: InputOf<N>, options?: CallOptions): Promise<ResultOf<N>>;
  /** Lets the process end. Hierarchies run on. */
  close(): Promise<void>;
}

/** The first call starts the hub, if none runs. */
export function createClient({ cwd = process.cwd(), env = process.env }: ClientOptions = {}): TmuxClaudeClient {
  const { call, client } = new Session(env, cwd);
  return { call, close: () => client.close() };
}
