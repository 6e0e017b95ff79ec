import type { MessagePort } from 'node:worker_threads';

export interface RegexJob {
  verb: 'test' | 'match' | 'matchAll' | 'search' | 'split' | 'replace';
  source: string;
  flags: string;
  text: string;
  replacement?: string;
}

export type RegexReply = { value: unknown; ms: number } | { error: string };

export interface ThreadData {
  port: MessagePort;
  answered: Int32Array;
  maxCharacters: number;
}

/**
 * The whole program of the thread that matches, since only a thread can be stopped in the middle of a match. It is
 * started from its own text, so that it also works in a hub that is one file. It must use nothing from outside itself.
 */
export function serveRegexJobs({ port, answered, maxCharacters }: ThreadData): void {
  const match = ({ verb, source, flags, text, replacement = '' }: RegexJob) => {
    const regex = new RegExp(source, flags);
    if (verb === 'test') return regex.test(text);
    if (verb === 'search') return text.search(regex);
    if (verb === 'split') return text.split(regex);
    if (verb === 'replace') return text.replace(regex, replacement);
    if (verb === 'matchAll') return Array.from(text.matchAll(regex), (found) => found.slice());
    return text.match(regex)?.slice() ?? null;
  };
  const answer = (job: RegexJob): RegexReply => {
    const start = performance.now();
    try {
      const value = match(job);
      const size = [value].flat(2).reduce<number>((sum, part) => sum + String(part).length + 2, 0);
      return size > maxCharacters ? { error: 'its result is over 8 MiB' } : { value, ms: performance.now() - start };
    } catch (error) {
      return { error: String(error) };
    }
  };
  const wake = () => {
    Atomics.store(answered, 0, 1);
    Atomics.notify(answered, 0);
  };
  port.on('message', (job: RegexJob) => {
    port.postMessage(answer(job));
    wake();
  });
  wake();
}
