import { capabilitiesOf } from '../../../environment/providers/table.ts';
import type { Uses } from '../../../hierarchy/services.ts';
import { Failure } from '../../../platform/failure.ts';
import { isLooser } from '../../../protocol/network-modes.ts';
import type { InstanceRecord } from '../../../state/store/records.ts';
import type { RunOptions } from './run.ts';

/** The ids of tmux-claude-mcp-server end in six digits. Its example files are full of ones that are long gone. */
export function isForeignId(id: string): boolean {
  return /^(exec|mgr|spec)_(\d+_)*\d{6}$/.test(id);
}

/** An agent can write a workflow file, so the file alone reaches no instance with more access than the run has. */
export function mayAccess(
  { roster, state }: Uses<'state' | 'roster'>,
  options: RunOptions,
  roots: string[],
  instance: InstanceRecord,
): boolean {
  const { id, environment } = roster.hierarchyOf(instance);
  const record = state.get('environments', environment);
  const { network, mounts = [] } = record ?? {};
  if (roots.includes(id) || (options.bound && roster.find(options.bound)?.hierarchyId === id)) return true;
  if (isLooser(network?.mode ?? 'open', options.network ?? 'open')) return false;
  return (
    [environment, 'local'].includes(options.environment) ||
    (capabilitiesOf(record).isContainer === true && mounts.length === 0)
  );
}

export function requireAccess(
  services: Uses<'state' | 'roster'>,
  options: RunOptions,
  roots: string[],
  idOrName: string,
): InstanceRecord {
  const instance = services.roster.get(idOrName);
  if (mayAccess(services, options, roots, instance)) return instance;
  const { environment } = services.roster.hierarchyOf(instance);
  const message = `${idOrName} runs in ${environment}, which a workflow file cannot reach by itself.`;
  throw new Failure('forbidden', message, `Allow it with --instance ${idOrName}.`);
}
