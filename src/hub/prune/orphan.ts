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

export interface Search {
  /** The calling client's. */
  cwd: string;
  variables: Record<string, string>;
  /** For what could not be looked at, and what is left on purpose. */
  notice(text: string): void;
}
