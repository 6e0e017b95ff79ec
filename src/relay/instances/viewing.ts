import { conversationSince } from '../../claude/conversation.ts';
import { poll } from '../../platform/async/poll.ts';
import { digestOf } from '../../platform/digest.ts';
import type { Exchange } from '../../protocol/link/exchange.ts';
import type { RelayRequests } from '../../protocol/relay.ts';
import { MAX_FRAME_CHARACTERS } from '../../protocol/vocabulary.ts';
import type { ConversationPage, TerminalFrame } from '../../protocol/watching.ts';
import { GaugeReader } from '../gauges.ts';
import type { Agents } from './agents.ts';

/** What lets a person look on. No tmux client attaches, so looking resizes nothing and keeps no VM awake. */
export function viewingMethods(agents: Agents) {
  const gauges = new GaugeReader();
  const paneOf = (instanceId: string) => agents.get(instanceId).requirePane();
  const look = async (instanceId: string): Promise<TerminalFrame> => {
    const { lines, cursor, columns, showsCursor } = await agents.tmux.screen(paneOf(instanceId));
    const screen = lines.join('\n').slice(0, MAX_FRAME_CHARACTERS);
    const frame = { screen, columns, rows: lines.length, caret: showsCursor ? cursor : undefined };
    return { ...frame, cursor: digestOf(JSON.stringify(frame), 16) };
  };

  return {
    gauges: ({ isContainer }: RelayRequests['gauges']) => gauges.read(isContainer),

    async frame({ instanceId, cursor, waitMs }: RelayRequests['frame'], { signal }: Exchange) {
      const hasChanged = async () => {
        signal.throwIfAborted();
        const frame = await look(instanceId);
        return frame.cursor !== cursor && frame;
      };
      return (await poll(hasChanged, waitMs)) ?? look(instanceId);
    },

    keys: ({ instanceId, keys }: RelayRequests['keys'], { signal }: Exchange) =>
      agents.get(instanceId).type(() => agents.tmux.typeAsPerson(paneOf(instanceId), Buffer.from(keys)), signal),

    async conversation({ instanceId, cursor, waitMs }: RelayRequests['conversation'], { signal }: Exchange) {
      const { changes, memory } = agents.get(instanceId).monitor;
      let page: ConversationPage = conversationSince(memory.transcript?.path, cursor);
      const hasGrown = () => {
        if (page.entries.length === 0) page = conversationSince(memory.transcript?.path, page.cursor);
        return page.entries.length > 0;
      };
      await changes.until(hasGrown, { timeoutMs: waitMs, signal });
      return page;
    },
  };
}
