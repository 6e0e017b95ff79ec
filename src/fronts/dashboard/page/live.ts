import { toFailure } from '../../../platform/failure.ts';
import type { Change, Collection, Collections } from '../view.ts';
import { request } from './api.ts';
import { Cell, useCell } from './cell.ts';
import { mayConnect } from './visibility.ts';

const RECONNECT_MS = 1000;

export const connection = new Cell<'connecting' | 'open' | 'lost' | 'refused'>('connecting');
const cells = new Map<Collection, Cell<ReadonlyMap<string, unknown>>>();

/** A collection as the server last pushed it. The component is drawn again when it changes. */
export function useLive<C extends Collection>(collection: C): ReadonlyMap<string, Collections[C]> {
  return useCell(cellOf(collection)) as ReadonlyMap<string, Collections[C]>;
}

/** Reads the server's stream for as long as the page is open. What it last showed stays while that is lost. */
export async function followHub(): Promise<void> {
  for (;;) {
    await mayConnect.changes.until(() => mayConnect.value);
    const leave = new AbortController();
    const stopListening = mayConnect.changes.listen(() => mayConnect.value || leave.abort());
    const failure = await readStream(leave.signal).catch(toFailure);
    stopListening();
    if (leave.signal.aborted) continue;
    if (failure?.code === 'forbidden') return connection.set('refused');
    connection.set('lost');
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}

async function readStream(signal: AbortSignal): Promise<undefined> {
  const reader = (await request('api/live', { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  let isFirst = true;
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const lines = (rest + read.value).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) {
      apply(JSON.parse(line) as Change[], isFirst);
      if (isFirst) connection.set('open');
      isFirst = false;
    }
  }
}

function apply(changes: Change[], isWhole: boolean): void {
  const next = new Map<Collection, Map<string, unknown>>();
  if (isWhole) for (const collection of cells.keys()) next.set(collection, new Map());
  for (const [collection, key, value] of changes) {
    const entries = next.get(collection) ?? new Map(isWhole ? [] : cellOf(collection).value);
    next.set(collection, entries);
    if (value === null) entries.delete(key);
    else entries.set(key, value);
  }
  for (const [collection, entries] of next) cellOf(collection).set(entries);
}

function cellOf(collection: Collection): Cell<ReadonlyMap<string, unknown>> {
  const cell = cells.get(collection) ?? new Cell<ReadonlyMap<string, unknown>>(new Map());
  cells.set(collection, cell);
  return cell;
}
