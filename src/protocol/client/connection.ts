import { reasonOf } from '../../platform/async/changes.ts';
import { cancelled, Failure, toFailure } from '../../platform/failure.ts';
import { Link } from '../link/link.ts';
import type { Dialer } from './dialer.ts';
import { type Patience, pingUntilSilent } from './silence.ts';

export interface Wait {
  patience: Patience;
  signal?: AbortSignal;
  /** A hub that is silent is then ended, so that the call goes to the next. */
  replacesHub?: boolean;
  /** While this holds, the hub counts as silent even if it answers. */
  isInTheWay?(): boolean;
}

const MAX_REPLACEMENTS = 2;

/** A client's link, which is dialled when it is needed, and the watch on its other end. */
export class Connection {
  #link: Link | undefined;
  #dialling: { link: Promise<Link>; abandon: AbortController } | undefined;
  #signs = 0;
  #waits = 0;
  #pinged: Link | undefined;

  constructor(private readonly dialer: Dialer) {}

  /** To be called under `watching`. */
  async link(wantedSince: number): Promise<Link> {
    if (this.#link?.isOpen) return this.#link;
    if (!this.#dialling) {
      const abandon = new AbortController();
      const link = this.#dial(abandon.signal, wantedSince).finally(() => {
        if (this.#dialling?.link === link) this.#dialling = undefined;
      });
      this.#dialling = { link, abandon };
    }
    return this.#dialling.link;
  }

  /** Runs `work` for as long as the other end shows life. Otherwise it fails, and aborts `work` with the same failure. */
  watching<T>(wait: Wait, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { signal } = wait;
    if (signal?.aborted) return Promise.reject(reasonOf(signal));
    const giveUp = new AbortController();
    const cancel = () => giveUp.abort(signal?.reason);
    signal?.addEventListener('abort', cancel);
    const endWatch = this.#watch(wait, (failure) => giveUp.abort(failure));
    this.#waits++;
    return new Promise<T>((resolve, reject) => {
      giveUp.signal.addEventListener('abort', () => reject(reasonOf(giveUp.signal)));
      work(giveUp.signal).then(resolve, reject);
    }).finally(() => {
      endWatch();
      signal?.removeEventListener('abort', cancel);
      // A dial that went on could start a hub that nobody wants any more.
      if (--this.#waits === 0) this.#abandonDial();
    });
  }

  close(): void {
    this.#abandonDial();
    this.#link?.close();
  }

  #watch({ patience, replacesHub, isInTheWay }: Wait, fail: (failure: Failure) => void): () => void {
    const { dialer } = this;
    let signs = this.#signs;
    let replacements = 0;
    // The process is chosen before the verdict, so that it is never one that has only just taken the silent one's place.
    let aimed: ReturnType<NonNullable<Dialer['aimAtHub']>> | undefined;
    const onSilent = async () => {
      const endHub = replacements++ < MAX_REPLACEMENTS && (await aimed);
      return endHub ? endHub() : fail(await dialer.explainSilence());
    };
    return pingUntilSilent(patience, {
      signs: () => {
        if (!isInTheWay?.()) signs = this.#signs;
        return signs;
      },
      ping: () => void this.#ping().catch(() => {}),
      onSuspicion: () => {
        if (replacesHub) aimed = dialer.aimAtHub?.().catch(() => undefined);
      },
      onSilent: () => void onSilent().catch((error) => fail(toFailure(error))),
    });
  }

  /** Every release answers `hello`, if only with a refusal. */
  async #ping(): Promise<void> {
    const link = this.#link;
    if (!link?.isOpen) {
      if (await this.dialer.isStarting?.()) this.#signs++;
    } else if (this.#pinged !== link) {
      this.#pinged = link;
      await link.call('hello', {}).catch(() => {});
      if (this.#pinged === link) this.#pinged = undefined;
    }
  }

  async #dial(signal: AbortSignal, wantedSince: number): Promise<Link> {
    const socket = await this.dialer.dial(signal, wantedSince);
    if (signal.aborted) {
      socket.destroy();
      throw cancelled();
    }
    const lost = (cause: string) =>
      new Failure('hub_restarting', `The connection to the hub ended: ${cause}.`, 'See `tmux-claude hub logs`.');
    this.#link = new Link({ input: socket, output: socket, side: 'dialer', lost });
    socket.on('data', () => this.#signs++);
    // A frozen hub never closes its half, which would keep this process alive.
    void this.#link.closed.then(() => socket.destroy());
    return this.#link;
  }

  #abandonDial(): void {
    this.#dialling?.abandon.abort(cancelled());
    this.#dialling = undefined;
  }
}
