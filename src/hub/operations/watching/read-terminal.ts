import * as z from 'zod';
import * as fields from '../../../protocol/fields.ts';
import { terminalFrame } from '../../../protocol/watching.ts';
import { operation } from '../operation.ts';
import { longPoll } from './long-poll.ts';

// biome-ignore lint/suspicious/noControlCharactersInRegex: a style code, a link, or any other control
const CONTROLS = /(\u001b\[[\d;:]{0,80}m)|\u001b\][^\p{Cc}]*(?:\u0007|\u001b\\)|[^\P{Cc}\n\t]/gu;

export const readTerminal = operation({
  title: 'Read a terminal',
  description: "Show an instance's screen with its colours, or wait until it differs from `cursor`.",
  effect: 'reads',
  hierarchyFrom: { instanceId: 'instance' },
  input: z.strictObject({ instanceId: fields.instanceId, ...longPoll }),
  output: terminalFrame,
  async run({ instanceId, cursor, waitSeconds }, { roster, signal }) {
    const instance = roster.get(instanceId);
    const request = { instanceId: instance.id, cursor, waitMs: waitSeconds * 1000 };
    const frame = await (await roster.relayOf(instance)).call('frame', request, { signal });
    return { ...frame, screen: stylesOnly(frame.screen) };
  },
});

/** Nothing is left that would make a terminal answer, move its cursor or open a link. */
export function stylesOnly(screen: string): string {
  return screen.replace(CONTROLS, '$1');
}
