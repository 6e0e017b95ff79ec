import { closeSync, constants, openSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { waitAtMost } from '../async/deadline.ts';

const PIPE_WRITER_MS = 5000;

/** For a file that a user has named. Opening a named pipe blocks until something opens it for writing. */
export async function openFile(file: string): Promise<Readable> {
  const opening = open(file);
  if ((await waitAtMost(PIPE_WRITER_MS, opening)) || !statSync(file).isFIFO())
    return (await opening).createReadStream();
  // Otherwise the thread that waits would keep this process from ending.
  closeSync(openSync(file, constants.O_WRONLY | constants.O_NONBLOCK));
  await (await opening).close();
  throw new Error('it is a pipe that nothing writes to');
}
