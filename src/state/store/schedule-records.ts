import type { FiringResult, ScheduleEntry, ScheduleStatus } from '../../protocol/schedule.ts';

/** A tmux server that is not ours. */
export interface UserTmux {
  socket: string;
  /** The client's PATH. */
  path: string;
}

export interface MessageAction {
  text: string;
  to?: string;
  tmux?: UserTmux;
}

export interface ScheduleRecord {
  /** From the request that made it, so a repeat makes no twin. */
  id: string;
  status: ScheduleStatus;
  /** When it is due. While it fires, when it was. */
  at: number;
  cron?: string;
  timeZone: string;
  /** Of a workflow only the name is here, and under a deputy its instance. Its arguments and the client's variables are in a private file. */
  action: MessageAction | { workflow: string; to?: string };
  /** Of the firing under way, by instance or pane, so that a new hub repeats none of them. */
  reached?: Record<string, FiringResult>;
  lastFiring?: ScheduleEntry['lastFiring'];
  created: string;
  ended?: number;
}
