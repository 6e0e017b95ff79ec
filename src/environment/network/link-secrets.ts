import { createHmac, randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { RecordFile } from '../../platform/files/record-file.ts';
import type { Home } from '../../state/settings/home.ts';
import type { State } from '../../state/store/state.ts';
import type { HostProxy } from './host-proxy.ts';

interface Secrets {
  seed: string;
  proxy: HostProxy;
}

/** What a confined environment needs on the host and must not be in the store. One file of mode 0600 for each. */
export class LinkSecrets {
  readonly #folder: string;
  readonly #known = new Map<string, Secrets | undefined>();

  constructor(home: Home, state: State) {
    this.#folder = join(home.state, 'network');
    // Any other file may be of another store, or of one that is yet to be imported.
    for (const { name, network } of state.all('environments')) if (network) this.#known.set(name, undefined);
    state.changes.listen(() => {
      for (const environment of this.#known.keys()) {
        if (state.get('environments', environment)) continue;
        this.#known.delete(environment);
        this.#file(environment).remove();
      }
    });
  }

  proxy(environment: string): HostProxy {
    return this.#read(environment).proxy;
  }

  keepProxy(environment: string, proxy: HostProxy): void {
    this.#write(environment, { ...this.#read(environment), proxy });
  }

  /** Nothing of the secret goes into it, and only this environment's link takes it. */
  standIn(environment: string, hierarchyId: string, variable: string): string {
    const digest = createHmac('sha256', this.#read(environment).seed).update(`${hierarchyId} ${variable}`);
    return `tmux-claude-link-${digest.digest('base64url')}`;
  }

  #read(environment: string): Secrets {
    const secrets = this.#known.get(environment) ?? this.#file(environment).read();
    if (!secrets) return this.#write(environment, { seed: randomBytes(32).toString('hex'), proxy: {} });
    this.#known.set(environment, secrets);
    return secrets;
  }

  #write(environment: string, secrets: Secrets): Secrets {
    this.#file(environment).write(secrets);
    this.#known.set(environment, secrets);
    return secrets;
  }

  #file(environment: string): RecordFile<Secrets> {
    return new RecordFile(this.#folder, `${environment}.json`);
  }
}
