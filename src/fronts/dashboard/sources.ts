import type { Session } from '../client/session.ts';
import { readDialog } from './dialog.ts';
import type { LiveState } from './live-state.ts';
import type { Collection, Collections, Instance } from './view.ts';

export type CallHub = Session['call'];

/** A part of the live state that takes more than a listing to know. */
export interface Source {
  name: Collection;
  refresh(call: CallHub): Promise<void>;
  /** The least and the most time between two refreshes. */
  gapMs: number;
  everyMs: number;
  /** It is refreshed early when this differs after a listing. */
  stamp(): unknown;
}

const SAMPLE_MS = 2000;
const SAMPLES_KEPT = 300;
const EVENTS_KEPT = 3000;
const RUNS_KEPT = 100;
const MINUTE_MS = 60_000;

/** Fills the live state from the table of operations. */
export class Sources {
  /** Counts what the page has done. */
  actions = 0;
  #listings = 0;
  #instances: Instance[] = [];
  #running: string[] = [];
  #eventCursor: number | undefined;

  constructor(private readonly live: LiveState) {}

  /** What the hub answers from memory. It is asked after every change. */
  async list(call: CallHub): Promise<void> {
    const [{ instances, emergencyStop }, { environments }] = await Promise.all([
      call('list', {}),
      call('env_list', {}),
    ]);
    this.#listings++;
    this.#instances = instances;
    this.#running = environments.flatMap(({ name, status }) => (status === 'running' ? name : []));
    this.live.replace('stops', emergencyStop ? [['emergency', emergencyStop]] : []);
    this.live.replace('instances', keyed(instances, 'instanceId'));
    this.live.replace('environments', keyed(environments, 'name'));
  }

  details(): Source[] {
    const { live } = this;
    const source = (name: Collection, gapMs: number, everyMs: number, refresh: Source['refresh']): Source => ({
      name,
      gapMs,
      everyMs,
      refresh,
      stamp: () => this.#listings,
    });
    const runs = async (call: CallHub) => keyed((await call('workflow_list', {})).runs.slice(0, RUNS_KEPT), 'runId');
    const schedules = async (call: CallHub) =>
      keyed((await call('schedule_list', { all: true })).schedules, 'scheduleId');
    return [
      source('events', 50, MINUTE_MS, (call) => this.#events(call)),
      source('dialogs', 100, 1000, (call) => this.#dialogs(call)),
      source('spending', 1000, MINUTE_MS, (call) => this.#spending(call)),
      source('progress', 1000, 3000, this.#progress()),
      source('workflows', 500, MINUTE_MS, async (call) => live.replace('workflows', await runs(call))),
      source('schedules', 500, MINUTE_MS, async (call) => live.replace('schedules', await schedules(call))),
      source('samples', SAMPLE_MS, SAMPLE_MS, (call) => this.#sample(call)),
      // Each of these is a call to the cloud.
      { ...source('vms', 1000, 30_000, (call) => this.#vms(call)), stamp: () => `${this.#running} ${this.actions}` },
    ];
  }

  async #events(call: CallHub): Promise<void> {
    const cursor = this.#eventCursor;
    // After a failure it starts afresh: the next hub may have another store.
    this.#eventCursor = undefined;
    let page = await call('events', { cursor, last: EVENTS_KEPT, limit: 1000 });
    const events = [...page.events];
    while (page.hasMore) {
      page = await call('events', { cursor: page.cursor, limit: 1000 });
      events.push(...page.events);
    }
    this.#eventCursor = page.cursor;
    if (cursor === undefined) this.live.replace('events', keyed(events, 'sequence'));
    else if (events.length > 0) this.live.append('events', keyed(events, 'sequence'), EVENTS_KEPT);
  }

  async #spending(call: CallHub): Promise<void> {
    const { instances, hierarchies, total } = await call('usage', {});
    const of = ({ totalTokens: tokens, pricedCostUsd: usd, costUsd }: typeof total) => ({
      tokens,
      usd,
      hasUnpriced: costUsd === null,
    });
    const budgets = new Map(hierarchies.map(({ hierarchyId, budget }) => [hierarchyId, budget]));
    const living = instances
      .filter(({ terminated }) => !terminated)
      .map((one) => [one.instanceId, { ...of(one), budget: budgets.get(one.instanceId) }] as const);
    this.live.replace('spending', [['total', { ...of(total), hierarchies: hierarchies.length }], ...living]);
  }

  async #dialogs(call: CallHub): Promise<void> {
    const waiting = this.#instances.filter(({ activity }) => activity === 'waiting');
    const read = async ({ instanceId }: Instance) => {
      const dialog = await readDialog(call, instanceId).catch(() => undefined);
      return dialog ? [[instanceId, dialog] as const] : [];
    };
    this.live.replace('dialogs', (await Promise.all(waiting.map(read))).flat());
  }

  /** A task list changes only in a turn, so an instance that was and is settled is not asked again. */
  #progress(): Source['refresh'] {
    type Known = Collections['progress'] & { settled: boolean };
    let known = new Map<string, Known>();
    return async (call) => {
      const read = async (instance: Instance): Promise<[string, Known][]> => {
        const { instanceId, environment } = instance;
        const settled = instance.settled || instance.activity === 'paused';
        const before = known.get(instanceId);
        const isStill = (before?.settled && settled) || !this.#running.includes(environment);
        const answer = isStill ? undefined : await call('get_progress', { instanceId }).catch(() => undefined);
        const now = answer ? { completed: answer.progress.completed, total: answer.progress.total, settled } : before;
        return now ? [[instanceId, now]] : [];
      };
      known = new Map((await Promise.all(this.#instances.map(read))).flat());
      this.live.replace(
        'progress',
        [...known].filter(([, { total }]) => total > 0),
      );
    };
  }

  async #sample(call: CallHub): Promise<void> {
    const measured = await call('get_performance', {});
    const environments = measured.environments.map(({ name, linkMs, load, error }) => ({ name, linkMs, load, error }));
    const at = Date.now();
    this.live.append('samples', [[`${at}`, { at, environments }]], SAMPLES_KEPT);
  }

  async #vms(call: CallHub): Promise<void> {
    const { instances } = await call('vm_list', {});
    const vms = instances.map((vm) => ({ ...vm, startedAt: vm.uptime > 0 ? Date.now() - vm.uptime : undefined }));
    this.live.replace('vms', keyed(vms, 'name'));
  }
}

function keyed<K extends string, T extends Record<K, string | number>>(items: T[], key: K): [string, T][] {
  return items.map((item) => [`${item[key]}`, item]);
}
