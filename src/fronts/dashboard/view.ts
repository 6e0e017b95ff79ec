import type { Gauge } from '../../protocol/budget.ts';
import type { HistoryEvent } from '../../protocol/history.ts';
import type { ScheduleEntry } from '../../protocol/schedule.ts';
import type { Gauges } from '../../protocol/watching.ts';
import type { RunSummary } from '../../protocol/workflow.ts';
import type { ResultOf } from '../client/session.ts';

// What the server pushes and the page shows. Both import this, so it holds only types.

export type Instance = ResultOf<'list'>['instances'][number];
export type Environment = ResultOf<'env_list'>['environments'][number];
/** `startedAt` is in epoch milliseconds, while it runs. */
export type Vm = ResultOf<'vm_list'>['instances'][number] & { startedAt?: number };

export interface Sample {
  at: number;
  environments: { name: string; linkMs?: number; load?: Gauges; error?: string }[];
}

export interface Dialog {
  text: string;
  options: { number: number; label: string; ticked?: boolean }[];
}

export interface Spending {
  tokens: number;
  /** An estimate, without the models that have no price. */
  usd: number;
  hasUnpriced: boolean;
  /** Of a root: its hierarchy's. */
  budget?: Gauge[];
  /** Of the total: how many it covers. */
  hierarchies?: number;
}

export interface Collections {
  /** One entry, `hub`. `silence` tells of a hub that runs and does not answer. `folder` is where the dashboard was started. */
  status: { isUp: boolean; silence?: string; folder: string };
  /** By collection: why it could not be brought up to date. */
  problems: string;
  /** One entry, `emergency`, while that stop stands. */
  stops: { at: string };
  instances: Instance;
  dialogs: Dialog;
  progress: { completed: number; total: number };
  /** By instance, and under `total`. */
  spending: Spending;
  environments: Environment;
  vms: Vm;
  samples: Sample;
  events: HistoryEvent;
  workflows: RunSummary;
  schedules: ScheduleEntry;
}

export type Collection = keyof Collections;

/** One line of the stream is a list of these. A null value removes the entry. */
export type Change = { [C in Collection]: [C, string, Collections[C] | null] }[Collection];
