import * as z from 'zod';
import { accessibleInstance } from '../../../hierarchy/access.ts';
import { digestOf } from '../../../platform/digest.ts';
import * as fields from '../../../protocol/fields.ts';
import { operation } from '../operation.ts';

export const read = operation({
  title: 'Read an instance',
  description: "Show an instance's screen or conversation. To learn when it is done, use `wait`.",
  group: 'core',
  callers: 'operator and leads',
  effect: 'reads',
  hierarchyFrom: { instanceId: 'instance' },
  input: z.strictObject({
    instanceId: fields.instanceId,
    lines: z.int().min(0).max(10_000).default(50).describe('Of scrollback above the screen, or of the transcript'),
    source: z.enum(['screen', 'transcript']).default('screen'),
    cursor: z
      .string()
      .max(200)
      .optional()
      .describe('From an earlier read, to get only what is new. "0" starts a transcript at its beginning'),
    waitSeconds: z
      .number()
      .min(0)
      .max(600)
      .default(0)
      .describe('How long to wait for the transcript to grow, if nothing is new'),
    follow: z.boolean().optional().describe('Ignored'),
  }),
  output: z.object({
    output: z.string(),
    timestamp: z.string(),
    activity: fields.activity,
    cursor: z.string(),
    more: z.boolean().describe('The output was capped; read on from the cursor'),
  }),
  async run({ instanceId: given, lines, source, cursor, waitSeconds }, { roster, caller, signal }) {
    const instance = accessibleInstance({ roster, caller }, given, 'below or self');
    const instanceId = instance.id;
    const relay = await roster.relayOf(instance);
    const page =
      source === 'transcript'
        ? await relay.call('transcript', { instanceId, lines, cursor, waitMs: waitSeconds * 1000 }, { signal })
        : screenPage(await relay.call('screen', { instanceId, lines }, { signal }), cursor);
    return { ...page, timestamp: new Date().toISOString(), activity: roster.activity(roster.get(instanceId)) };
  },
});

/** A screen is redrawn in place, so its cursor can only say whether it has changed. */
function screenPage(screen: string, previous: string | undefined) {
  const cursor = digestOf(screen, 16);
  return { output: cursor === previous ? '' : screen, cursor, more: false };
}
