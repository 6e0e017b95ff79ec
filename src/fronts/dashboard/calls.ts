import type { ChangedFile } from '../../protocol/git.ts';
import type { ConversationPage, TerminalFrame } from '../../protocol/watching.ts';

type Of<More = unknown> = { instanceId: string } & More;
type Poll = Of<{ cursor?: string; waitSeconds: number }>;
type Noted = { notices: string[] };

export interface Diff {
  base: string;
  files: ChangedFile[];
  patch: string;
  cursor?: string;
}

/** The operations that the page calls, as far as it uses them. routes.ts holds this to the table's own types. */
export interface Calls {
  read_terminal: [Poll, TerminalFrame];
  read_conversation: [Poll, ConversationPage];
  git_diff: [Of<{ cursor?: string }>, Diff];
  diff: [Of<{ cursor?: string }>, Diff];
  hub_status: [Record<string, never>, unknown];
  spawn: [
    {
      role: 'executive';
      context: string;
      task: string;
      workDir: string;
      name?: string;
      environment?: string;
      solo?: boolean;
      unattended?: boolean;
    },
    Of<Noted>,
  ];
  send: [Of<{ text: string }>, { delivery: 'delivered' | 'queued' | 'held'; reason?: string }];
  type_keys: [Of<{ keys: string }>, unknown];
  answer: [Of<{ choice: string }>, unknown];
  interrupt: [Of, unknown];
  restart: [Of<{ force: boolean }>, unknown];
  terminate: [Of<{ cascade: boolean }>, Noted & { terminated: string[] }];
  pause: [Of, Noted];
  resume: [Of, unknown];
  emergency_stop: [Record<string, never>, Noted & { success: boolean; paused: string[] }];
  merge: [Of, Noted & { success: boolean; message: string }];
  git_merge: [Of, Partial<Noted> & { success: boolean; message: string }];
  workflow_cancel: [{ runId: string }, unknown];
  schedule_cancel: [{ scheduleId: string }, unknown];
  env_start: [{ name: string }, unknown];
  env_stop: [{ name: string }, Noted];
  vm_start: [{ identifier: string }, Noted];
  vm_stop: [{ identifier: string }, Noted];
}

export type CallName = keyof Calls;

/** With `answer`: the text of the dialog that the person saw. If another is open by then, it is not answered. */
export interface CallBody<N extends CallName = CallName> {
  input: Calls[N][0];
  seenDialog?: string;
}
