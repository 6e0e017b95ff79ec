import { basename } from 'node:path';
import { Failure } from '../platform/failure.ts';
import type { RelayReply } from '../protocol/relay.ts';
import { MAX_OUTPUT_CHARACTERS } from '../protocol/vocabulary.ts';
import { readTranscript, type TranscriptLine } from './transcript.ts';

type Page = RelayReply<'transcript'>;

/** A cursor is `<session>:<byte offset of a line>:<characters of that line already given>`. */
const CURSOR = /^([\w-]*):(\d+):(\d+)$/;

/** With no cursor, the conversation's last `lines` lines. With one, what follows it; `0` is the beginning. */
export function transcriptPage(path: string | undefined, lines: number, cursor: string | undefined): Page {
  const session = basename(path ?? '', '.jsonl');
  const read = (offset: number) => (path ? readTranscript(path, offset) : []);
  if (cursor === undefined) return lastLines(session, read(0), lines);

  const match = CURSOR.exec(cursor === '0' ? ':0:0' : cursor);
  if (!match) {
    const next = 'Pass the cursor of an earlier transcript read, or "0" for the beginning.';
    throw new Failure('invalid_argument', `"${cursor}" is not a transcript cursor.`, next);
  }
  // After /clear the conversation is in a new file.
  let [offset, skip] = match[1] === session ? [Number(match[2]), Number(match[3])] : [0, 0];
  let output = '';
  for (const line of read(offset)) {
    const text = render(line).slice(skip);
    const room = MAX_OUTPUT_CHARACTERS - output.length;
    if (text.length > room) {
      const piece = text.slice(0, room).replace(/[\ud800-\udbff]$/, '');
      return { output: output + piece, cursor: `${session}:${offset}:${skip + piece.length}`, more: true };
    }
    output += text;
    [offset, skip] = [line.end, 0];
  }
  return { output, cursor: `${session}:${offset}:0`, more: false };
}

function lastLines(session: string, all: Iterable<TranscriptLine>, count: number): Page {
  let tail = '';
  let offset = 0;
  for (const line of all) {
    tail = (tail + render(line)).slice(-MAX_OUTPUT_CHARACTERS);
    offset = line.end;
  }
  const lines = tail.split('\n');
  return { output: lines.slice(-count - 1).join('\n'), cursor: `${session}:${offset}:0`, more: false };
}

function render({ entries }: TranscriptLine): string {
  return entries.map(({ kind, text }) => `${kind}: ${text}\n`).join('');
}
