import type { Duplex } from 'node:stream';
import type { Exchange } from './exchange.ts';

/** Passes a call that we serve on to another link, with its bytes and notes in both directions. */
export async function splice<T>(served: Exchange, onward: { exchange: Exchange; result: Promise<T> }): Promise<T> {
  served.onNote = (note) => onward.exchange.note(note);
  onward.exchange.onNote = (note) => served.note(note);
  served.stream.pipe(onward.exchange.stream);
  const [result] = await Promise.all([onward.result, copyAll(onward.exchange.stream, served.stream)]);
  return result;
}

/** Resolves when all of `source` is written to `target`, whose own reading side is left open. */
export function copyAll(source: NodeJS.ReadableStream, target: Duplex): Promise<void> {
  return new Promise((resolve, reject) => {
    if (target.destroyed) return reject(target.errored);
    source.on('error', reject).pipe(target).on('finish', resolve).on('error', reject);
  });
}
