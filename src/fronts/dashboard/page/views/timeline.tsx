import { useMemo, useState } from 'preact/hooks';
import { useNow } from '../clock.ts';
import { useLive } from '../live.ts';
import { toneOf } from '../model/concerns.ts';
import { type Lane, lanesOf } from '../model/lanes.ts';
import { type Message, messagesIn } from '../model/messages.ts';
import { span, timeOfDay } from '../model/words.ts';
import { instanceLink } from '../route.ts';
import { Empty } from '../ui/marks.tsx';
import { useWidth } from '../ui/use-width.ts';
import { EventList } from './event-list.tsx';

const RANGES = { 'All the work': 0, 'Last 5 minutes': 300_000, 'Last hour': 3_600_000, 'Last 24 hours': 86_400_000 };
const LEGEND = { busy: 'working', quiet: 'idle or paused', warning: 'waiting or limited', bad: 'failed or dead' };
const [ROW, AXIS, LABELS, MARGIN] = [30, 26, 112, 12];

export function Timeline() {
  const [events, instances] = [useLive('events'), useLive('instances')];
  const [range, setRange] = useState(0);
  const [hierarchyId, setHierarchyId] = useState('');
  const all = useMemo(() => lanesOf([...events.values()], [...instances.values()]), [events, instances]);
  const messages = useMemo(() => messagesIn(events.values()), [events]);
  const now = useNow();

  const chosen = all.filter((lane) => !hierarchyId || lane.hierarchyId === hierarchyId);
  const stretches = chosen.flatMap((lane) => lane.stretches);
  // Once all is at rest, the work does not shrink away to the left.
  const isAtRest = stretches.every(({ activity, to }) => to || toneOf(activity) === 'quiet');
  const first = stretches.reduce((least, { from }) => Math.min(least, from), now);
  const last = stretches.reduce((most, { from, to = from }) => Math.max(most, to), first);
  const to = range || !isAtRest ? now : Math.min(now, last + (last - first) / 10 + 1000);
  const from = range ? now - range : first;
  const lanes = chosen.filter(({ stretches }) => stretches.some((stretch) => (stretch.to ?? now) > from));
  return (
    <div class="page">
      <header class="heading">
        <h1>Timeline</h1>
        <select aria-label="Hierarchy" onChange={({ currentTarget }) => setHierarchyId(currentTarget.value)}>
          <option value="">All hierarchies</option>
          {[...new Set(all.flatMap((lane) => lane.hierarchyId ?? []))].map((id) => (
            <option key={id}>{id}</option>
          ))}
        </select>
        <select aria-label="Period" onChange={({ currentTarget }) => setRange(Number(currentTarget.value))}>
          {Object.entries(RANGES).map(([title, ms]) => (
            <option key={title} value={ms}>
              {title}
            </option>
          ))}
        </select>
      </header>
      <div class="card timeline">
        {lanes.length > 0 ? (
          <Lanes lanes={lanes} messages={messages} from={from} to={Math.max(to, from + 1000)} />
        ) : (
          <Empty title="Nobody has worked in this period." />
        )}
        <ul class="legend">
          {Object.entries(LEGEND).map(([tone, meaning]) => (
            <li key={tone} class={tone}>
              {meaning}
            </li>
          ))}
          <li class="told">a message, from the dot to the arrow</li>
        </ul>
      </div>
      <header class="heading">
        <h2>Events</h2>
      </header>
      <EventList limit={200} hierarchyId={hierarchyId} />
    </div>
  );
}

function Lanes({ lanes, messages, from, to }: { lanes: Lane[]; messages: Message[]; from: number; to: number }) {
  const [box, width] = useWidth<HTMLDivElement>();
  const ids = lanes.map(({ instanceId }) => instanceId);
  const told = messages.filter(({ at, to: id }) => ids.includes(id) && Date.parse(at) >= from && Date.parse(at) <= to);
  // The operator, the hub and schedules send messages too.
  const rows = [...new Set(told.flatMap((message) => (ids.includes(message.from) ? [] : message.from))), ...ids];
  const room = Math.max(1, width - LABELS - MARGIN);
  const x = (at: number) => LABELS + room * Math.min(1, Math.max(0, (at - from) / (to - from)));
  const y = (id: string) => AXIS + ROW * (rows.indexOf(id) + 0.5);
  const steps = Math.max(1, Math.floor(room / 150));
  const ticks = Array.from({ length: steps + 1 }, (_, step) => from + ((to - from) * step) / steps);
  const height = AXIS + ROW * rows.length;
  return (
    <div ref={box}>
      <svg width={width} height={height} aria-label="Who worked when, and who told whom">
        <marker id="arrow" viewBox="0 0 6 6" refX="5" refY="3" markerWidth="6" markerHeight="6" orient="auto">
          <path d="M0 0l6 3-6 3z" />
        </marker>
        {ticks.map((at, step) => (
          <g key={step} class="tick">
            <path d={`M${x(at)} ${AXIS - 4}V${height}`} />
            <text x={x(at)} y={13} text-anchor={step === 0 ? 'start' : step === steps ? 'end' : 'middle'}>
              {timeOfDay(at)}
            </text>
          </g>
        ))}
        {rows.map((id) => {
          const label = (
            <text class="id" y={y(id) + 4}>
              {id}
            </text>
          );
          return <g key={id}>{ids.includes(id) ? <a href={instanceLink(id)}>{label}</a> : label}</g>;
        })}
        {lanes.map(({ instanceId, stretches }) =>
          stretches.map(({ activity, from: start, to: end = to }, at) => {
            const thickness = toneOf(activity) === 'quiet' ? 4 : 16;
            const size = { x: x(start), y: y(instanceId) - thickness / 2, width: Math.max(2, x(end) - x(start)) };
            return end < from || start > to ? null : (
              <rect
                key={`${instanceId} ${at}`}
                class={`${toneOf(activity)} is-${activity}`}
                {...size}
                height={thickness}
                rx={2}
              >
                <title>{`${instanceId}: ${activity} for ${span(end - start)}, from ${timeOfDay(start)}`}</title>
              </rect>
            );
          }),
        )}
        {told.map(({ id, at, from: sender, to: recipient, excerpt }) => {
          const [left, start, end] = [x(Date.parse(at)), y(sender), y(recipient)];
          return (
            <g key={id} class="told">
              <title>{`${sender} → ${recipient}: ${excerpt}`}</title>
              <path d={`M${left} ${start}V${end - Math.sign(end - start) * 8}`} marker-end="url(#arrow)" />
              <circle cx={left} cy={start} r={3} />
            </g>
          );
        })}
      </svg>
    </div>
  );
}
