import { join } from 'node:path';
import { runCommand, runOrThrow, withSignal } from '../../platform/commands.ts';
import { toFailure } from '../../platform/failure.ts';
import type { FileEntry } from '../../platform/files/tree.ts';
import { listTree } from '../../platform/files/tree.ts';
import type { Relay } from '../../protocol/relay-client.ts';
import type { FolderWorkspaceRecord, Place } from '../../state/store/records.ts';
import { copyOut, stamp } from '../saving/copy-out.ts';
import type { Quota } from '../saving/quota.ts';
import { sendFiles } from './file-transfer.ts';
import type { PlaceRequest, Workspace } from './workspace.ts';
import { removeFolder } from './worktrees.ts';

export interface FolderWorkspaceParts {
  relay: Relay;
  hierarchyId: string;
  signal: AbortSignal;
  record: FolderWorkspaceRecord;
  quota(): Quota;
  update(record: FolderWorkspaceRecord): Promise<void>;
}

/** A plain folder, seen live in the environment or copied there. Nothing in it is ever removed with an instance. */
export class FolderWorkspace implements Workspace {
  constructor(private readonly parts: FolderWorkspaceParts) {}

  async place({ instanceId, mode, parent, context }: PlaceRequest): Promise<Place> {
    const { relay, record, signal } = this.parts;
    if (mode === 'shared') {
      const projectPath = parent?.folder ?? parent?.place.projectPath ?? record.folder;
      await runOrThrow(withSignal(relay, signal), 'mkdir', '-p', projectPath);
      return { projectPath, root: parent?.place.root ?? record.folder, branch: null };
    }
    const root = join(parent?.folder ?? record.folder, instanceId);
    await relay.call('writeText', { path: join(root, 'CLAUDE.md'), text: context }, { signal });
    return { projectPath: root, root, branch: null };
  }

  async unplace({ root }: Place): Promise<void> {
    const { relay, record, signal } = this.parts;
    if (root === record.folder) return;
    await runOrThrow(withSignal(relay, signal), 'rm', '-f', join(root, 'CLAUDE.md'));
    await runCommand(relay, { argv: ['rmdir', root], signal });
  }

  save(): Promise<string[]> {
    return this.#save(false);
  }

  async rescue(_places: Place[], final: boolean): Promise<string[]> {
    const { relay, record, signal } = this.parts;
    try {
      return await this.#save(true);
    } catch (error) {
      if (!final || !toFailure(error).message.includes('EACCES')) throw error;
      // One file that its owner has closed would cost all the others.
      await runCommand(relay, { argv: ['chmod', '-R', 'u+rX', record.folder], signal });
      return this.#save(true);
    }
  }

  async remove(): Promise<void> {}

  async destroy(): Promise<void> {
    const { relay, record, signal } = this.parts;
    if (record.kind === 'copy') await removeFolder(withSignal(relay, signal), record.folder);
  }

  async #save(beforeRemoval: boolean): Promise<string[]> {
    const { record, update, quota } = this.parts;
    if (record.kind === 'folder') return [];
    const { notices, entries, written } = await copyOut({ ...this.parts, quota: quota(), beforeRemoval });
    await update({ ...record, baseline: baselineOf(entries), written });
    return notices;
  }
}

/** Resolves with the baseline of the copy. */
export async function copyIn(
  relay: Relay,
  hostFolder: string,
  folder: string,
  signal: AbortSignal,
): Promise<Record<string, string>> {
  const entries = await listTree(hostFolder);
  await runOrThrow(withSignal(relay, signal), 'mkdir', '-p', folder);
  await sendFiles(relay, hostFolder, folder, entries, signal);
  return baselineOf(entries);
}

function baselineOf(entries: FileEntry[]): Record<string, string> {
  return Object.fromEntries(entries.map((entry) => [entry.path, stamp(entry) ?? '']));
}
