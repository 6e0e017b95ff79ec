import type { HistoryEvent } from '../../protocol/history.ts';
import type { ScheduleEntry } from '../../protocol/schedule.ts';
import type { Activity, EnvironmentKind, Outcome, Role } from '../../protocol/vocabulary.ts';
import type { Gauges } from '../../protocol/watching.ts';
import type { RunSummary } from '../../protocol/workflow.ts';

// What the server pushes and the page shows. Both import this, so it names nothing of Node or of the DOM.

export interface Instance {
  instanceId: string;
  name?: string;
  hierarchyId: string;
  role: Role;
  parentId: string | null;
  workDir: string;
  created: string;
  activity: Activity;
  reason?: string;
  stalled?: boolean;
  pausedBy?: string;
  resetsAt?: string;
  unattended?: boolean;
  /** Set while its deputy is out of reach. */
  lastKnown?: { at: string; activity: Activity };
  settled: boolean;
  unreadMessages: number;
  environment: string;
  branch: string | null;
  commitsAhead?: number;
  conflicts?: string[];
  task?: string;
  outcome?: Outcome;
  summary?: string;
}

export interface Environment {
  name: string;
  kind: EnvironmentKind;
  status: string;
  image?: string;
  destination?: string;
}

export interface Vm {
  name: string;
  status: string;
  instanceType: string;
  zone: string;
  spot: boolean;
  usdPerHour: number | null;
  diskUsdPerMonth: number | null;
  /** In epoch milliseconds, while it runs. */
  startedAt?: number;
  maxRunHours?: number;
  note?: string;
}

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
  budget?: { kind: 'tokens' | 'usd' | 'seconds'; limit: number; spent: number }[];
  /** Of the total: how many it covers. */
  hierarchies?: number;
}

export interface Collections {
  /** One entry, `hub`. `folder` is where the dashboard was started. */
  status: { isUp: boolean; folder: string };
  /** By collection: why it could not be brought up to date. */
  problems: string;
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
