import { Changes } from '../platform/async/changes.ts';
import { cancelled, Failure } from '../platform/failure.ts';
import type { CallOptions, Link } from '../protocol/link/link.ts';

/** The relay's way to the hub. While there is none, calls wait for the next. */
export class Uplink {
  readonly #changes = new Changes();
  #link: Link | undefined;

  adopt(link: Link): void {
    if (link !== this.#link) this.#link?.close('a newer link took its place');
    this.#link = link;
    this.#changes.announce();
  }

  async current(signal?: AbortSignal): Promise<Link> {
    const link = await this.#changes.until(() => this.#link?.isOpen && this.#link, { signal });
    if (!link) throw cancelled();
    return link;
  }

  /** Repeats the call on each new link until a hub answers, so it must be safe to repeat. */
  async call(method: string, params: unknown, options: CallOptions = {}): Promise<unknown> {
    for (;;) {
      const link = await this.current(options.signal);
      try {
        return await link.call(method, params, options);
      } catch (error) {
        if (error instanceof Failure && error.code === 'hub_restarting') await link.closed;
        if (link.isOpen) throw error;
      }
    }
  }
}
