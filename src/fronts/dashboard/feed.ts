import { setMaxListeners } from 'node:events';
import type { Writable } from 'node:stream';
import { setTimeout } from 'node:timers/promises';
import { Changes } from '../../platform/async/changes.ts';
import { retry } from '../../platform/async/retry.ts';
import { toFailure } from '../../platform/failure.ts';
import type { Session } from '../client/session.ts';
import { SilentHub } from '../client/silent-hub.ts';
import { LiveState } from './live-state.ts';

import { type CallHub, type Source, Sources } from './sources.ts';

/** A burst of changes costs the hub one listing in this time. */
const LISTING_GAP_MS = 40;
const BACK_OFF = { firstMs: 300, longestMs: 300 };
const HUB_IS_AWAY = ['hub_unavailable', 'hub_restarting'];

/** Keeps the live state up to date for as long as any browser reads it. With none, it asks the hub nothing. */
export class Feed {
  readonly #live = new LiveState();
  readonly #sources = new Sources(this.#live);
  readonly #listed = new Changes();
  readonly #problems = new Map<string, string>();
  #stop = new AbortController();
  #firstListing: Promise<unknown> = Promise.resolve();
  #readers = 0;

  constructor(
    private readonly hub: Session,
    private readonly folder: string,
  ) {}

  get readers(): number {
    return this.#readers;
  }

  serve(output: Writable): void {
    if (this.#readers++ === 0) this.#start();
    output.once('close', () => --this.#readers === 0 && this.#stop.abort());
    // Before that, the live state is as the last reader left it.
    void this.#firstListing.then(() => output.destroyed || output.once('close', this.#live.stream(output)));
  }

  /** An action may have changed what the hub announces nothing of, such as a VM. */
  refresh(): void {
    this.#sources.actions++;
    this.#listed.announce();
  }

  #start(): void {
    this.#stop = new AbortController();
    const { signal } = this.#stop;
    setMaxListeners(0, signal);
    const call: CallHub = (name, input) => this.hub.call(name, input, { signal });
    const { count } = this.#listed;
    this.#firstListing = this.#listed.until(() => this.#listed.count > count, { signal }).catch(() => {});
    const loops = [this.#follow(call, signal), ...this.#sources.details().map((one) => this.#keep(one, call, signal))];
    // They end only by being aborted.
    void Promise.allSettled(loops);
  }

  async #follow(call: CallHub, signal: AbortSignal): Promise<never> {
    let cursor: string | undefined;
    const report = (error?: unknown) => {
      const isUp = error === undefined || !HUB_IS_AWAY.includes(toFailure(error).code);
      this.#note('instances', error);
      const silence = error instanceof SilentHub ? error.message : undefined;
      this.#live.replace('status', [['hub', { isUp, silence, folder: this.folder }]]);
      this.#listed.announce();
    };
    const listAfterChange = async () => {
      ({ cursor } = await call('wait_for_change', { cursor, waitSeconds: 600 }));
      await this.#sources.list(call);
    };
    const onFailure = (error: unknown) => {
      signal.throwIfAborted();
      cursor = undefined;
      report(error);
    };
    for (;;) {
      await retry(listAfterChange, { backOff: BACK_OFF, signal, onFailure });
      report();
      await setTimeout(LISTING_GAP_MS, undefined, { signal });
    }
  }

  async #keep({ name, refresh, gapMs, everyMs, stamp }: Source, call: CallHub, signal: AbortSignal): Promise<never> {
    for (;;) {
      const seen = stamp();
      const error = await refresh(call).then(
        () => undefined,
        (cause: unknown) => cause,
      );
      signal.throwIfAborted();
      this.#note(name, error);
      await setTimeout(gapMs, undefined, { signal });
      await this.#listed.until(() => stamp() !== seen, { timeoutMs: everyMs - gapMs, signal });
    }
  }

  #note(name: string, error: unknown): void {
    const failure = error === undefined ? undefined : toFailure(error);
    if (failure && !HUB_IS_AWAY.includes(failure.code)) this.#problems.set(name, failure.advice);
    else this.#problems.delete(name);
    this.#live.replace('problems', this.#problems);
  }
}
