import { log } from '../platform/log.ts';
import type { JournalEntry } from '../protocol/relay.ts';
import { recordMessage } from './messages/message-events.ts';
import { noteAgentState } from './recovery/notes.ts';
import type { Uses } from './services.ts';
import { applyUsage } from './usage/usage-event.ts';

type Needs = Uses<'state' | 'workspaces' | 'roster' | 'messageQueue' | 'onWork'>;

/** Applies a relay's journal entries, each once, and only to instances of its own environment. */
export async function applyEvents(services: Needs, environment: string, entries: JournalEntry[]): Promise<void> {
  const { state, roster, workspaces } = services;
  const work: [string, string[]][] = [];
  const turnsEnded = await state.change((draft) => {
    const hierarchies = new Set<string>();
    let applied = draft.get('environments', environment)?.journal ?? 0;
    for (const { sequence, instanceId, event } of entries) {
      if (sequence <= applied) continue;
      applied = sequence;
      const instance = draft.get('instances', instanceId);
      if (!instance || roster.hierarchyOf(instance).environment !== environment) continue;

      if (event.type === 'state') {
        draft.patch('instances', instanceId, { agent: event.state });
        noteAgentState(services, draft, instance, event.state);
        if (!instance.ready || event.state.news <= instance.agent.news) continue;
        hierarchies.add(instance.hierarchyId);
        work.push([instanceId, []]);
      } else if (event.type === 'usage') {
        applyUsage(draft, instance, event);
      } else if (event.type === 'worked') {
        work.push([instanceId, event.paths]);
      } else {
        const message = draft.get('messages', event.messageId);
        if (message?.instanceId !== instanceId) continue;
        if (event.fate === 'consumed' || event.fate === 'refused') {
          recordMessage(draft, message, event.fate);
          draft.remove('messages', event.messageId);
        } else
          draft.patch('messages', event.messageId, {
            accepted: event.fate !== 'returned',
            queued: event.fate === 'queued',
          });
      }
    }
    draft.patch('environments', environment, { journal: applied });
    return hierarchies;
  });

  for (const [instanceId, paths] of work) services.onWork(instanceId, paths);
  for (const hierarchyId of turnsEnded) {
    // Listing a whole copy after every turn would cost too much. `pull`, `wait` and removal bring it back.
    if (state.get('workspaces', hierarchyId)?.kind === 'copy') continue;
    workspaces.save(hierarchyId).catch((error) => log(`Saving ${hierarchyId} failed`, error));
  }
}
