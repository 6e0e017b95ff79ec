import type { Readable } from 'node:stream';

const MAX_LINE_BYTES = 4096;

/** Reads the one line of text that comes before the frames. Undefined if the stream ends or rambles first. */
export function readGreeting(input: Readable): Promise<string | undefined> {
  return new Promise((resolve) => {
    let seen = Buffer.alloc(0);
    const finish = (line?: string) => {
      input.off('data', take).off('end', finish).off('close', closed).pause();
      resolve(line);
    };
    const closed = () => finish();
    const take = (chunk: Buffer) => {
      seen = Buffer.concat([seen, chunk]);
      const end = seen.indexOf('\n');
      if (end === -1 && seen.length <= MAX_LINE_BYTES) return;
      finish(end === -1 ? undefined : seen.subarray(0, end).toString());
      if (end !== -1 && end + 1 < seen.length) input.unshift(seen.subarray(end + 1));
    };
    input.on('data', take).on('end', finish).on('close', closed).on('error', closed);
  });
}
