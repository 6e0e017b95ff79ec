import { Failure } from '../platform/failure.ts';
import type { Relay } from '../protocol/relay-client.ts';
import type { EnvironmentRecord } from '../state/store/records.ts';
import { capabilitiesOf } from './providers/table.ts';

/** Fails if the environment, or on the host the client's own `path`, lacks a program that instances need. */
export async function requireTools(relay: Relay, record: EnvironmentRecord, path: string | undefined): Promise<void> {
  const { isHost } = capabilitiesOf(record);
  const missing = await relay.call('missingTools', { path: isHost ? path : undefined });
  if (missing.length === 0) return;
  const tools = missing.join(' and ');
  throw isHost
    ? new Failure('missing_tool', `This machine has no ${tools} on its PATH.`, `Install ${tools}, or use Docker.`)
    : new Failure(
        'missing_tool',
        `The image ${record.image} has no ${tools}.`,
        'An image needs node, tmux, git and claude on its PATH. Add what it lacks, or use the Claude dev image.',
      );
}
