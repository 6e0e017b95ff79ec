import { join } from 'node:path';
import { Lanes } from '../async/lanes.ts';
import { Failure } from '../contract/failure.ts';
import type { Environments } from '../environment/environments.ts';
import type { HierarchyRecord, WorkspaceRecord } from '../store/records.ts';
import type { State } from '../store/state.ts';
import { cloneIn } from './clone-in.ts';
import { copyIn, FolderWorkspace } from './folder-workspace.ts';
import { GitWorkspace } from './git-workspace.ts';
import { must } from './machine.ts';
import type { Source } from './source.ts';
import type { StartingPoint } from './starting-point.ts';
import type { Workspace } from './workspace.ts';

export interface Arrival {
  source: Source;
  start?: StartingPoint;
  /** Whether the environment sees the host's folder at the same path. */
  live: boolean;
}

/** The workspaces of all hierarchies. Work on one of them takes turns. */
export class Workspaces {
  readonly #lanes = new Lanes();
  readonly #queuedSaves = new Map<string, Promise<string[]>>();

  constructor(
    private readonly state: State,
    private readonly environments: Environments,
  ) {}

  /** Brings a new hierarchy's files into its environment. Resolves with notices. */
  async bringIn(hierarchy: HierarchyRecord, { source, start, live }: Arrival): Promise<string[]> {
    const relay = await this.environments.relay(hierarchy.environment);
    const folder = join(this.environments.get(hierarchy.environment).relayFolder, 'work', hierarchy.id);
    const arrive = async (): Promise<WorkspaceRecord & { notices?: string[] }> => {
      const { folder: hostFolder, repository } = source;
      if (!repository || !start) {
        if (live) return { kind: 'folder', hostFolder, folder: hostFolder, baseline: {} };
        return { kind: 'copy', hostFolder, folder, baseline: await copyIn(relay, hostFolder, folder) };
      }
      const common = {
        ...repository,
        folder,
        head: start.head,
        base: start.commit,
        identity: start.identity,
        branches: {},
      };
      if (live) return { ...common, kind: 'mount', submodules: [], hasIncludes: false, saved: {} };
      return { ...common, kind: 'clone', ...(await cloneIn(relay, common)) };
    };
    try {
      const { notices = [], ...record } = await arrive();
      await this.#store(hierarchy.id, record);
      return notices;
    } catch (error) {
      await must(relay, 'rm', '-rf', folder).catch(() => {});
      throw error;
    }
  }

  use<T>(hierarchyId: string, work: (workspace: Workspace) => Promise<T>): Promise<T> {
    return this.#lanes.run(hierarchyId, async () => work(await this.#open(hierarchyId)));
  }

  /** Callers that come while a save is still queued share it. */
  save(hierarchyId: string): Promise<string[]> {
    const saving =
      this.#queuedSaves.get(hierarchyId) ??
      this.#lanes.run(hierarchyId, async () => {
        this.#queuedSaves.delete(hierarchyId);
        return (await this.#open(hierarchyId)).save();
      });
    this.#queuedSaves.set(hierarchyId, saving);
    return saving;
  }

  async #open(hierarchyId: string): Promise<Workspace> {
    const hierarchy = this.state.get('hierarchies', hierarchyId);
    const record = this.state.get('workspaces', hierarchyId);
    if (!hierarchy || !record) {
      throw new Failure(
        'wrong_state',
        `${hierarchyId} has no workspace.`,
        'It is still starting, or has been removed.',
      );
    }
    const relay = await this.environments.relay(hierarchy.environment);
    const parts = { relay, hierarchyId, update: (next: WorkspaceRecord) => this.#store(hierarchyId, next) };
    return 'baseline' in record
      ? new FolderWorkspace({ ...parts, record })
      : new GitWorkspace({ ...parts, record, storeId: this.state.storeId });
  }

  #store(hierarchyId: string, record: WorkspaceRecord): Promise<void> {
    return this.state.change((draft) => {
      if (draft.get('hierarchies', hierarchyId)) draft.put('workspaces', hierarchyId, record);
    });
  }
}
