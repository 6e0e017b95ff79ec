import { Cell, useCell } from './cell.ts';

const tick = new Cell(0);
setInterval(() => document.hidden || tick.set(tick.value + 1), 1000);

/** The component is drawn again every second. */
export function useNow(): number {
  useCell(tick);
  return Date.now();
}
