import type { ComponentChildren } from 'preact';
import { useNow } from '../clock.ts';
import { type Tone, toneOf } from '../model/concerns.ts';
import { dateAndTime, span } from '../model/words.ts';

export function Badge({ state, tone = toneOf(state) }: { state: string; tone?: Tone }) {
  return <span class={`badge ${tone}`}>{state.replace('_', ' ')}</span>;
}

export function Progress({ completed, total }: { completed: number; total: number }) {
  return (
    <span class="progress">
      <progress value={completed} max={total} aria-label="Tasks completed" />
      {completed}/{total}
    </span>
  );
}

export function Age({ since }: { since: string }) {
  return (
    <time dateTime={since} title={dateAndTime(since)}>
      {span(useNow() - Date.parse(since))}
    </time>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

/** The hub's sentences put commands in backticks. */
export function Prose({ text }: { text: string }) {
  return <>{text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part))}</>;
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(facts).flatMap(([term, value]) =>
        value ? (
          <div key={term}>
            <dt>{term}</dt>
            <dd>{value}</dd>
          </div>
        ) : (
          []
        ),
      )}
    </dl>
  );
}

/** The lines that tie a row of a tree to its parent. */
export function Rails({ rails }: { rails: boolean[] }) {
  const shape = (goesOn: boolean, level: number) =>
    `${level === rails.length - 1 ? 'elbow' : ''} ${goesOn ? 'on' : ''}`;
  return (
    <>
      {rails.map((goesOn, level) => (
        <span key={level} class={`rail ${shape(goesOn, level)}`} />
      ))}
    </>
  );
}
