import { buffer } from 'node:stream/consumers';
import { errnoOf, Failure, messageOf } from '../../platform/failure.ts';
import { decodeText } from '../../platform/files/decode-text.ts';
import { openFile } from '../../platform/files/open-file.ts';
import { limitBytes } from '../../platform/limit-bytes.ts';

/** Twice the limit on a workflow's text, for one in UTF-16. */
const MAX_BYTES = 512 * 1024 + 2;

export async function readWorkflowFile(path: string, input?: AsyncIterable<Buffer>): Promise<string> {
  const next = 'Move long prompts out with `prompt_file`.';
  const tooLarge = new Failure('invalid_argument', `${path} is over the limit of 256 KiB.`, next);
  const read = async () => buffer(limitBytes(input ?? (await openFile(path)), MAX_BYTES, tooLarge));
  const bytes = await read().catch((error) => {
    if (error === tooLarge) throw error;
    if (errnoOf(error) === 'ENOENT') throw new Failure('not_found', `There is no file ${path}.`, 'Check the path.');
    throw new Failure('invalid_argument', `Cannot read ${path}: ${messageOf(error)}.`, 'Name a YAML file.');
  });
  try {
    return decodeText(withMark(bytes));
  } catch {
    throw new Failure('invalid_argument', `${path} is not text in UTF-8 or UTF-16.`, 'Save it as UTF-8.');
  }
}

/** YAML starts with an ASCII character, so a zero byte beside it gives away UTF-16 that has no byte order mark. */
function withMark(bytes: Buffer): Buffer {
  const mark = bytes[0] === 0 ? 'feff' : bytes[1] === 0 ? 'fffe' : '';
  return Buffer.concat([Buffer.from(mark, 'hex'), bytes]);
}
