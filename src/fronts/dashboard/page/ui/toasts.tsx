import { Cell, useCell } from '../cell.ts';
import type { Tone } from '../model/concerns.ts';
import { Icon } from './icon.tsx';
import { Prose } from './marks.tsx';

const SHOWN_MS = 5000;
const MAX_SHOWN = 4;

const toasts = new Cell<{ id: number; text: string; tone: Tone }[]>([]);
let lastId = 0;

/** Good news goes away by itself. The rest stays until it is dismissed. */
export function toast(text: string, tone: Tone): void {
  const id = ++lastId;
  toasts.set([...toasts.value.filter((shown) => shown.text !== text), { id, text, tone }].slice(-MAX_SHOWN));
  if (tone === 'good') setTimeout(() => dismiss(id), SHOWN_MS);
}

export function Toasts() {
  return (
    <div class="toasts" role="status">
      {useCell(toasts).map(({ id, text, tone }) => (
        <div key={id} class={`toast ${tone}`}>
          <p>
            <Prose text={text} />
          </p>
          <button type="button" class="button bare" aria-label="Dismiss" onClick={() => dismiss(id)}>
            <Icon name="close" />
          </button>
        </div>
      ))}
    </div>
  );
}

function dismiss(id: number): void {
  toasts.set(toasts.value.filter((shown) => shown.id !== id));
}
