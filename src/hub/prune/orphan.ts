import type { Relay } from '../../protocol/relay-client.ts';
import type { EnvironmentRecord } from '../../state/store/records.ts';
import type { Services } from '../services.ts';

export const orphanKinds = ['container', 'volume', 'folder', 'workspace', 'instance', 'refs'] as const;

/** Something that this store made, and that none of its records names any more. */
export interface Orphan {
  /** The same in the next search. */
  id: string;
  kind: (typeof orphanKinds)[number];
  description: string;
  /** Resolves with notices. Without `force` it fails, and removes nothing, if work in it cannot be saved. */
  remove(force: boolean): Promise<string[]>;
}

/** What has to be asked of a deputy that the store knows nothing of, or not all. */
export interface LostDeputies {
  /** Has it end one hierarchy and forget it. The files stay. */
  end(relay: Relay, record: EnvironmentRecord, hierarchyId: string): Promise<void>;
  /** Ends it, if there is one, with its instances, and takes it out of the machine's boot. */
  dismiss(relay: Relay, record: EnvironmentRecord): Promise<void>;
}

export interface PruneParts extends Services {
  lostDeputies: LostDeputies;
}

export interface Search {
  /** The calling client's. */
  cwd: string;
  variables: Record<string, string>;
  /** For what could not be looked at, and what is left on purpose. */
  notice(text: string): void;
}
