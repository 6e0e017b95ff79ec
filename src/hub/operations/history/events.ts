import * as z from 'zod';
import { cursorBeforeLast, eventsAfter } from '../../../hierarchy/history/select.ts';
import * as fields from '../../../protocol/fields.ts';
import { historyEvent } from '../../../protocol/history.ts';
import { EVENTS_KEPT } from '../../../state/store/history.ts';
import { type Context, operation } from '../operation.ts';

const DEFAULT_LAST = 50;

export const events = operation({
  title: 'Read the history',
  description:
    'Read what has happened, oldest first: spawns, changes of activity, messages, merges, endings, environments. ' +
    'Pass the returned cursor to go on from there, with timeoutSeconds to wait for the next event.',
  group: 'core',
  effect: 'reads',
  hierarchyFrom: { instanceId: 'instance', hierarchyId: 'instance' },
  input: z.strictObject({
    cursor: z.int().min(0).optional().describe('Start after this sequence number; 0 is the beginning'),
    last: z
      .int()
      .min(0)
      .max(EVENTS_KEPT)
      .default(DEFAULT_LAST)
      .describe('Without a cursor: start this many matching events before the end'),
    limit: z.int().min(1).max(1000).default(200).describe('At most this many in one result'),
    timeoutSeconds: z.number().min(0).max(86_400).default(0).describe('How long to wait if there is none yet'),
    instanceId: fields.instanceId.optional().describe('Only what concerns this instance, and what it has sent'),
    hierarchyId: fields.instanceId.optional().describe("Only this hierarchy: the id of any member, or its root's name"),
    environment: fields.name.optional(),
    types: z
      .array(z.string().min(1).max(100))
      .min(1)
      .max(50)
      .optional()
      .describe('Whole types such as "hierarchy.finished", or subjects such as "message"'),
  }),
  output: z.object({
    events: z.array(historyEvent),
    cursor: z.int(),
    hasMore: z.boolean().describe('Whether the result was cut short'),
    missed: z.int().describe('How many events after the given cursor are no longer kept'),
  }),
  async run({ cursor, last, limit, timeoutSeconds, instanceId, hierarchyId, environment, types }, context) {
    const { state, signal } = context;
    const filter = {
      instanceId: instanceId && (identify(context, instanceId)?.instanceId ?? instanceId),
      hierarchyId: hierarchyId && (identify(context, hierarchyId)?.hierarchyId ?? hierarchyId),
      environment,
      types,
    };
    let page = eventsAfter(state, filter, cursor ?? cursorBeforeLast(state, filter, last), limit);
    const { missed } = page;
    const look = () => {
      if (page.events.length === 0) page = eventsAfter(state, filter, page.cursor, limit);
      return page.events.length > 0;
    };
    if (timeoutSeconds > 0) await state.changes.until(look, { timeoutMs: timeoutSeconds * 1000, signal });
    return { ...page, missed };
  },
});

/** An instance that is gone is still known by its events. */
function identify({ roster, state }: Context, idOrName: string) {
  const instance = roster.find(idOrName);
  if (instance) return { instanceId: instance.id, hierarchyId: instance.hierarchyId };
  return state
    .all('events')
    .findLast(
      ({ type, instanceId, data }) =>
        instanceId === idOrName || (type === 'instance.spawned' && data?.name === idOrName),
    );
}
