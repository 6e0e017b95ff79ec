import { createInterface } from 'node:readline';
import { stripVTControlCharacters } from 'node:util';
import { diskFull, isDiskFull } from '../../../platform/failure.ts';
import { asText, parseObject } from '../../../platform/json.ts';
import { type Connection, engineFailure, Refusal } from './engine.ts';

const KEPT_LINES = 15;

export interface Watcher {
  progress(message: string): void;
  signal: AbortSignal;
}

/** Follows a build or a pull to its end. Resolves with the last lines of its log if it failed. */
export async function followJob(
  engine: Connection,
  start: () => Promise<NodeJS.ReadableStream>,
  onLine: (line: string) => void,
): Promise<string | undefined> {
  const tail: string[] = [];
  let failed = false;
  try {
    for await (const json of createInterface({ input: await start() })) {
      const event = parseObject(json) ?? {};
      failed ||= event.error !== undefined;
      for (const line of linesOf(event)) {
        if (tail.push(line) > KEPT_LINES) tail.shift();
        onLine(line);
      }
    }
  } catch (error) {
    const failure = engineFailure(engine, error);
    if (failure instanceof Refusal) return `  ${failure.reason}`;
    throw failure;
  }
  if (!failed) return undefined;
  const diskProblem = tail.find(isDiskFull);
  if (diskProblem) throw diskFull(`Docker engine: ${diskProblem}`);
  return tail.map((line) => `  ${line}`).join('\n');
}

function linesOf(event: Record<string, unknown>): string[] {
  // A layer's byte count comes many times a second.
  if (event.progress) return [];
  const status = [asText(event.id), asText(event.status)].filter(Boolean).join(': ');
  return stripVTControlCharacters(asText(event.error) ?? asText(event.stream) ?? status)
    .split(/[\r\n]+/)
    .map((line) => line.trim())
    .filter(Boolean);
}
