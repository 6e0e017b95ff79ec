import type { AgentState } from '../contract/relay.ts';
import { shorten } from '../contract/shorten.ts';
import { type AgentActivity, MAX_LAST_MESSAGE_CHARACTERS } from '../contract/vocabulary.ts';

/** Claude Code's own word on itself. `shell` is idle with a background shell running. */
export interface Status {
  status: string;
  waitingFor?: string;
  at: number;
}

export type Signal =
  | { type: 'launch' }
  | ({ type: 'status' } & Status)
  | { type: 'prompt'; at: number }
  | { type: 'questionAhead' }
  | { type: 'dialog'; description: string; at: number }
  | { type: 'stop'; lastMessage?: string; background: boolean }
  | { type: 'failure'; limited: boolean; reason: string }
  | { type: 'exit'; reason: string; expected: boolean };

/** All that hooks, the status file and the process have told us. The screen has no say. */
export interface Observed {
  news: number;
  status?: Status;
  /** When a prompt was accepted whose turn has not been seen to end. */
  promptAt?: number;
  questionAhead?: boolean;
  dialog?: { description: string; at: number };
  background?: boolean;
  lastMessage?: string;
  failure?: { limited: boolean; reason: string };
  exit?: string;
}

const MAX_REASON_CHARACTERS = 2000;

export function observe(before: Observed, signal: Signal): Observed {
  const after = record(before, signal);
  const [was, is] = [activityOf(before), activityOf(after)];
  const isQuiet = is === 'busy' || is === 'starting' || (was === 'starting' && is === 'idle');
  const isNews = was !== is && !isQuiet && !(signal.type === 'exit' && signal.expected);
  return isNews ? { ...after, news: after.news + 1 } : after;
}

export function activityOf({ exit, status, promptAt, failure }: Observed): AgentActivity {
  if (exit !== undefined) return 'dead';
  if (!status) return 'starting';
  if (status.status === 'waiting') return 'waiting';
  // The hook for a prompt can come before the status turns busy. Esc fires no hook, but does turn the status idle.
  if (status.status === 'busy' || (promptAt !== undefined && promptAt > status.at)) return 'busy';
  if (failure) return failure.limited ? 'limited' : 'failed';
  return 'idle';
}

export function stateOf(observed: Observed): AgentState {
  const activity = activityOf(observed);
  const background = activity !== 'dead' && (observed.status?.status === 'shell' || observed.background === true);
  const reasons: Partial<Record<AgentActivity, string>> = {
    waiting: observed.dialog?.description ?? `A dialog is open (${observed.status?.waitingFor ?? 'unknown'}).`,
    limited: observed.failure?.reason,
    failed: observed.failure?.reason,
    dead: observed.exit,
    idle: background ? 'A background task is still running.' : undefined,
  };
  const reason = reasons[activity];
  return {
    activity,
    background,
    needsOperator: (activity === 'waiting' && observed.status?.waitingFor !== 'input needed') || undefined,
    news: observed.news,
    lastMessage: observed.lastMessage,
    reason: reason && shorten(reason, MAX_REASON_CHARACTERS),
  };
}

function record(observed: Observed, signal: Signal): Observed {
  switch (signal.type) {
    case 'launch':
      return { news: observed.news, lastMessage: observed.lastMessage };
    case 'status': {
      const { status, waitingFor, at } = signal;
      if (status === observed.status?.status && at === observed.status.at) return observed;
      const dialogIsOver = status !== 'waiting' && observed.status?.status === 'waiting';
      return {
        ...observed,
        status: { status, waitingFor, at },
        questionAhead: status === 'busy' && !dialogIsOver && observed.questionAhead,
        // The hook of the next dialog can come before the status that ends this one.
        dialog: dialogIsOver && (observed.dialog?.at ?? 0) <= at ? undefined : observed.dialog,
      };
    }
    case 'prompt':
      return { ...observed, promptAt: signal.at, background: false, failure: undefined, lastMessage: undefined };
    case 'questionAhead':
      return { ...observed, questionAhead: true };
    case 'dialog':
      return { ...observed, dialog: { description: signal.description, at: signal.at } };
    case 'stop': {
      const lastMessage = signal.lastMessage && shorten(signal.lastMessage, MAX_LAST_MESSAGE_CHARACTERS);
      return { ...turnEnded(observed), lastMessage, background: signal.background, failure: undefined };
    }
    case 'failure':
      return { ...turnEnded(observed), failure: { limited: signal.limited, reason: signal.reason } };
    case 'exit':
      return { ...observed, exit: observed.exit ?? signal.reason };
  }
}

function turnEnded(observed: Observed): Observed {
  return { ...observed, promptAt: undefined, questionAhead: false, dialog: undefined };
}
