import { Cell } from './cell.ts';

const GRACE_MS = 500;

export const isVisible = new Cell(!document.hidden);

/**
 * A browser has six connections for all its tabs on one address. So of the hidden tabs only one stays connected,
 * which keeps the count in its title true.
 */
export const mayConnect = new Cell(true);

let hiding = new AbortController();

function adapt(): void {
  isVisible.set(!document.hidden);
  hiding.abort();
  if (document.hidden) queueForTurn();
  else mayConnect.set(true);
}

function queueForTurn(): void {
  hiding = new AbortController();
  const { signal } = hiding;
  const giveWay = setTimeout(() => mayConnect.set(false), GRACE_MS);
  const shown = new Promise((resolve) => signal.addEventListener('abort', resolve)).then(() => clearTimeout(giveWay));
  const hold = () => {
    clearTimeout(giveWay);
    mayConnect.set(true);
    return shown;
  };
  navigator.locks.request('hidden tab', { signal }, hold).catch(() => {});
}

document.addEventListener('visibilitychange', adapt);
adapt();
