import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { runCommand, runOrThrow, withSignal } from '../../platform/commands.ts';
import type { FileEntry } from '../../platform/files/tree.ts';
import { describe, listTree } from '../../platform/files/tree.ts';
import { removeEntry, requireWithin } from '../../platform/files/write-within.ts';
import type { Relay } from '../../protocol/relay-client.ts';
import type { FolderWorkspaceRecord, Place } from '../../state/store/records.ts';
import { eachFile, listFiles, receiveFile, sendFiles } from './file-transfer.ts';
import type { PlaceRequest, Workspace } from './workspace.ts';

export interface FolderWorkspaceParts {
  relay: Relay;
  hierarchyId: string;
  signal: AbortSignal;
  record: FolderWorkspaceRecord;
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

  /** A file that changed on both sides keeps the host's version, and the other one arrives beside it. */
  async save(): Promise<string[]> {
    const { relay, record, hierarchyId, update, signal } = this.parts;
    if (record.kind === 'folder') return [];
    const { hostFolder, folder } = record;
    const entries = await listFiles(relay, folder, signal);
    const before = new Map(Object.entries(record.baseline));
    const onHost = async (path: string) => {
      signal.throwIfAborted();
      requireWithin(hostFolder, path);
      return stamp(await describe(hostFolder, path));
    };

    const present = new Set(entries.map(({ path }) => path));
    for (const [path, agreed] of before) {
      if (!present.has(path) && (await onHost(path)) === agreed) removeEntry(hostFolder, path);
    }
    const notices: string[] = [];
    const changed = entries.filter((entry) => stamp(entry) !== before.get(entry.path));
    await eachFile(changed, async (entry) => {
      const ours = await onHost(entry.path);
      if (ours === stamp(entry)) return;
      const as = (ours === undefined ? !existsSync(join(hostFolder, entry.path)) : ours === before.get(entry.path))
        ? entry.path
        : `${entry.path}.from-${hierarchyId}`;
      if (as !== entry.path) notices.push(`${entry.path} changed on both sides. The environment's version is ${as}.`);
      await receiveFile(relay, folder, entry, hostFolder, as, signal);
    });
    await update({ ...record, baseline: baselineOf(entries) });
    return notices;
  }

  rescue(): Promise<string[]> {
    return this.save();
  }

  async remove(): Promise<void> {}

  async destroy(): Promise<void> {
    const { relay, record, signal } = this.parts;
    if (record.kind === 'copy') await runOrThrow(withSignal(relay, signal), 'rm', '-rf', record.folder);
  }
}

/** Resolves with the baseline of the copy. */
export async function copyIn(relay: Relay, hostFolder: string, folder: string): Promise<Record<string, string>> {
  const entries = await listTree(hostFolder);
  await runOrThrow(relay, 'mkdir', '-p', folder);
  await sendFiles(relay, hostFolder, folder, entries);
  return baselineOf(entries);
}

function baselineOf(entries: FileEntry[]): Record<string, string> {
  return Object.fromEntries(entries.map((entry) => [entry.path, stamp(entry) ?? '']));
}

function stamp(entry: FileEntry | undefined): string | undefined {
  return entry && `${entry.kind} ${entry.digest}`;
}
