import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { Lanes } from '../async/lanes.ts';
import { toFailure } from '../contract/failure.ts';
import type { Relay } from '../environment/relay.ts';
import { delegationsIn } from '../hierarchy/delegation.ts';
import type { Services } from '../hierarchy/services.ts';
import type { DelegationRecord, MirroredInstance } from '../store/delegation-records.ts';
import type { Channel } from './channel.ts';
import { Contact } from './contact.ts';
import { bringHome, forgetDelegation, removeFiles } from './homecoming.ts';
import { mirrorEvents, ownInstances, owns } from './mirror.ts';
import { mirrorUsage } from './mirror-usage.ts';
import { Outbox } from './outbox.ts';
import { EVENTS_PER_REPORT, type HierarchyReport, type Report } from './protocol.ts';

/** Between two reports that nobody waits for. */
const PAUSE_MS = 250;
const ANSWER_MS = 60_000;
/** Twice what a deputy keeps. */
const MAX_PAGES = 40;
/** As `savedWork`: there will be no more. */
const CONCLUDED = 'concluded';

/** The host's end of one environment's deputy: it mirrors what happens there, and brings the work home. */
export class Deputy {
  readonly contact: Contact;
  /** The instances that came back when it was last woken, until somebody has told the operator. */
  restarted: string[] = [];
  /** While its VM is started to fetch what happened there. Never rejects. */
  collection: Promise<void> | undefined;
  /** Counts the operator's calls that give it something to do. */
  uses = 0;
  readonly outbox: Outbox;
  readonly #lanes = new Lanes();
  readonly #held = new Map<string, number>();
  readonly #tended = new Set<string>();
  #reports = new Map<string, HierarchyReport>();
  #isDismissed = false;
  /** Instances that were halted then stay so. */
  #isVisit = false;

  constructor(
    private readonly services: Services,
    readonly environment: string,
  ) {
    this.contact = new Contact(services, environment, (channel) => this.#greet(channel));
    this.outbox = new Outbox(services, environment, this.contact);
  }

  get delegations(): DelegationRecord[] {
    return delegationsIn(this.services.state, this.environment);
  }

  review(): void {
    if (this.#isDismissed) return;
    this.contact.review();
    this.outbox.review();
  }

  /** Resolves when the mirror has all that had happened before this call. */
  async refresh(): Promise<void> {
    await this.#sync(await this.contact.insist('deputy.hello', {}).then(() => this.contact.channel()));
  }

  /** Whether, at the last report, the deputy still ran it. */
  runs(id: string): boolean {
    return this.#reports.get(id)?.isOver === false;
  }

  /** Resolves with notices. */
  async save(id: string): Promise<string[]> {
    await this.refresh();
    return this.#lanes.run(id, () => bringHome(this.services, id, this.#reports.get(id)));
  }

  /** While `work` runs, it alone may conclude the hierarchy. */
  async holding<T>(id: string, work: () => Promise<T>): Promise<T> {
    const count = (step: number) => this.#held.set(id, (this.#held.get(id) ?? 0) + step);
    count(1);
    try {
      return await work();
    } finally {
      count(-1);
    }
  }

  /** If the hierarchy is over, saves its work and then removes what is left of it at both ends. Resolves with notices. */
  async conclude(id: string): Promise<string[]> {
    await this.refresh();
    return this.#lanes.run(id, () => this.#conclude(id));
  }

  /** Runs `work` on a machine that is stopped, and that `work` starts and stops again. */
  async visiting<T>(work: () => Promise<T>): Promise<T> {
    this.#isVisit = true;
    try {
      return await work();
    } finally {
      this.#isVisit = false;
      // If the machine has stayed up after all, the next channel wakes the deputy.
      this.contact.current?.link.close();
    }
  }

  /** Before its environment is stopped or removed. */
  async dismiss(relay: Relay | undefined): Promise<void> {
    if (!relay && !this.contact.current) return;
    this.#isDismissed = true;
    try {
      const channel = await this.contact.channel(relay);
      const signal = AbortSignal.timeout(ANSWER_MS);
      await channel.call('deputy.halt', {}, { signal });
      await this.#sync(channel);
      await channel.call('deputy.exit', { forGood: true }, { signal });
      await Promise.race([channel.link.closed, setTimeout(ANSWER_MS, undefined, { ref: false })]);
    } finally {
      // The link is about to be closed, and until then the deputy must not be started again.
      void (relay?.link.closed ?? Promise.resolve()).then(() => {
        this.#isDismissed = false;
      });
    }
  }

  async #greet(channel: Channel): Promise<void> {
    const { state } = this.services;
    if (!this.#isDismissed && !this.#isVisit) this.restarted = await this.#wake(channel);
    for (const hierarchyId of state.get('deputies', this.environment)?.abandoned ?? []) {
      const call = { name: 'down', input: { instanceId: hierarchyId, force: true }, requestId: randomUUID() };
      await channel.call('operation', call).catch((error) => channel.link.isOpen || Promise.reject(error));
      await channel.call('deputy.release', { hierarchyId });
      await state.change((draft) => {
        const record = draft.get('deputies', this.environment);
        const abandoned = record?.abandoned.filter((id) => id !== hierarchyId) ?? [];
        if (record) draft.put('deputies', this.environment, { ...record, abandoned });
      });
    }
    void this.#follow(channel, await this.#sync(channel));
  }

  async #wake(channel: Channel): Promise<string[]> {
    const { restarted } = await channel.call('deputy.wake', {});
    return restarted.filter((id) => this.delegations.some((delegation) => owns(delegation, id)));
  }

  async #follow(channel: Channel, first: number): Promise<void> {
    try {
      for (let version = first; ; version = await this.#sync(channel)) {
        await setTimeout(PAUSE_MS);
        await channel.call('deputy.untilChanged', { version });
      }
    } catch (error) {
      channel.link.close(toFailure(error).message);
    }
  }

  /** Resolves with the version of the deputy's state that the mirror now has. */
  #sync(channel: Channel): Promise<number> {
    return this.#lanes.run('', async () => {
      const { state } = this.services;
      // Of one that is being handed over, a report's silence says nothing.
      const expected = this.delegations.filter(({ id }) => !this.#held.get(id));
      for (let page = 1; ; page++) {
        const { storeId, cursor = 0 } = state.get('deputies', this.environment) ?? {};
        const report = await channel.call(
          'deputy.report',
          { storeId, cursor },
          { signal: AbortSignal.timeout(ANSWER_MS) },
        );
        await this.#take(report);
        if (report.events.length === EVENTS_PER_REPORT && page < MAX_PAGES) continue;
        for (const { id } of expected) void this.#tend(id);
        return report.version;
      }
    });
  }

  async #take(report: Report): Promise<void> {
    await this.services.state.change((draft) => {
      mirrorEvents(draft, this.environment, this.delegations, report);
      for (const delegation of this.delegations) {
        const found = report.hierarchies.find(({ id }) => id === delegation.id);
        if (!found) continue;
        mirrorUsage(draft, delegation, found);
        const instances = found.isOver ? delegation.instances.map(ended) : ownInstances(delegation, found.instances);
        const now = {
          ...delegation,
          instances,
          isBusy: found.isBusy,
          isFinished: found.isFinished,
          work: found.work,
          budget: found.budget,
        };
        if (JSON.stringify(now) !== JSON.stringify(delegation))
          draft.put('delegations', delegation.id, { ...now, seen: new Date().toISOString() });
      }
    });
    this.#reports = new Map(report.hierarchies.map((hierarchy) => [hierarchy.id, hierarchy]));
  }

  /** Saves new work, or concludes a hierarchy that is over. What fails is tried again after the next report. */
  async #tend(id: string): Promise<void> {
    if (this.#tended.has(id)) return;
    this.#tended.add(id);
    const tend = async () => {
      this.#tended.delete(id);
      if (this.#held.get(id) || this.#isDismissed) return;
      const report = this.#reports.get(id);
      if (!report || report.isOver) await this.#conclude(id);
      else if (report.work !== this.services.state.get('delegations', id)?.savedWork)
        await bringHome(this.services, id, report);
    };
    await this.#lanes
      .run(id, tend)
      .catch((error) => this.services.log(`Saving ${id} failed: ${toFailure(error).message}`));
  }

  async #conclude(id: string): Promise<string[]> {
    const { services } = this;
    const report = this.#reports.get(id);
    const delegation = services.state.get('delegations', id);
    if (!delegation || (report && !report.isOver)) return [];
    // An earlier attempt may have got as far as removing the files.
    const notices =
      delegation.savedWork === CONCLUDED ? [] : await bringHome(services, id, report && { ...report, work: CONCLUDED });
    // A deputy that has lost its store knows nothing of uncommitted work, so then the files stay.
    if (report || delegation.work === undefined) await removeFiles(services, id);
    await this.contact.insist('deputy.release', { hierarchyId: id });
    await services.state.change((draft) => forgetDelegation(services, draft, id));
    return notices;
  }
}

/** A hierarchy that is over stays listed until its work is on the host. */
function ended(instance: MirroredInstance): MirroredInstance {
  const reason = 'It has ended, and its work is not on the host yet. `down` tries again.';
  return { ...instance, activity: 'dead', status: 'inactive', reason };
}
