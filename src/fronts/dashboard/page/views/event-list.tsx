import type { HistoryEvent } from '../../../../protocol/history.ts';
import { useLive } from '../live.ts';
import { type Tone, toneOf } from '../model/concerns.ts';
import { timeOfDay } from '../model/words.ts';
import { Empty } from '../ui/marks.tsx';

/** The chart and the messages tab show these. */
function isRoutine({ type, data }: HistoryEvent): boolean {
  if (type === 'instance.activity') return ['busy', 'idle', 'starting'].includes(`${data?.activity}`);
  return type.startsWith('message.') && type !== 'message.sent';
}

function toneOfEvent({ type, data }: HistoryEvent): Tone {
  if (/failed|refused|timed_out|lost/.test(type)) return 'bad';
  if (/conflict|needs_input|paused|stalled|budget/.test(type)) return 'warning';
  if (/landed|completed|hierarchy.finished/.test(type)) return 'good';
  return type === 'message.sent' ? 'busy' : toneOf(`${data?.activity ?? data?.outcome}`);
}

/** Newest first. */
export function EventList({ limit, hierarchyId }: { limit: number; hierarchyId?: string }) {
  const events = [...useLive('events').values()]
    .filter((event) => !isRoutine(event) && (!hierarchyId || event.hierarchyId === hierarchyId))
    .slice(-limit)
    .reverse();
  if (events.length === 0) return <Empty title="Nothing has happened yet." />;
  return (
    <ol class="card events">
      {events.map((event) => (
        <li key={event.sequence} class={toneOfEvent(event)}>
          <time dateTime={event.at}>{timeOfDay(event.at)}</time>
          <span title={event.text}>{event.text}</span>
        </li>
      ))}
    </ol>
  );
}
