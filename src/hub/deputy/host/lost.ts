import { randomUUID } from 'node:crypto';
import { deputyFolders } from '../../../hierarchy/delegation.ts';
import { waitAtMost } from '../../../platform/async/deadline.ts';
import { toFailure } from '../../../platform/failure.ts';
import type { Relay } from '../../../protocol/relay-client.ts';
import type { EnvironmentRecord } from '../../../state/store/records.ts';
import { namesIn } from '../../prune/save-orphan.ts';
import type { Channel } from './channel.ts';
import { connectToDeputy } from './install.ts';

// A deputy has a relay and a tmux server of its own, and resumes whatever is ended behind its back.

const ANSWER_MS = 120_000;

/** Has a deputy that the store knows nothing of end one hierarchy and forget it. The files stay. */
export function endLostHierarchy(relay: Relay, record: EnvironmentRecord, id: string): Promise<void> {
  return withDeputy(relay, record, async (channel, signal) => {
    const down = { name: 'down', input: { instanceId: id }, requestId: randomUUID() };
    await channel.call('operation', down, { signal }).catch(unlessGone);
    await channel.call('deputy.release', { hierarchyId: id }, { signal });
  });
}

/** Ends such a deputy, if there is one, with its instances, and takes it out of the machine's boot. */
export async function dismissLostDeputy(relay: Relay, record: EnvironmentRecord): Promise<void> {
  if ((await namesIn(relay, deputyFolders(record.relayFolder).home)).length === 0) return;
  await withDeputy(relay, record, async (channel, signal) => {
    await channel.call('deputy.halt', {}, { signal }).catch(unlessGone);
    await channel.call('deputy.exit', { forGood: true }, { signal });
    await waitAtMost(ANSWER_MS, channel.link.closed);
  });
}

async function withDeputy(
  relay: Relay,
  record: EnvironmentRecord,
  work: (channel: Channel, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const channel = await connectToDeputy(relay, record);
  await work(channel, AbortSignal.timeout(ANSWER_MS)).finally(() => channel.link.close());
}

function unlessGone(error: unknown): void {
  if (toFailure(error).code !== 'not_found') throw error;
}
