import { basename } from 'node:path';
import { messageIdsIn } from './prompt-text.ts';
import { readTranscript } from './transcript.ts';

const KEPT_CHARACTERS = 1024 * 1024;

/**
 * The model's own words, with no prompt, tool call or tool result among them: those since the message `after`, or, if
 * that is not there, since the last prompt. A cursor is `<session>:<byte offset>`, and nothing before it counts.
 */
export function repliesIn(path: string | undefined, after: string | undefined, cursor = '') {
  const session = basename(path ?? '', '.jsonl');
  let offset = cursor.startsWith(`${session}:`) ? Number(cursor.slice(session.length + 1)) : 0;
  let texts: string[] = [];
  let isFound = false;
  for (const { entries, end } of path ? readTranscript(path, offset) : []) {
    for (const { kind, text } of entries) {
      if (kind === 'assistant') texts.push(text);
      if (kind !== 'user' || isFound) continue;
      isFound = after !== undefined && messageIdsIn(text).includes(after);
      texts = [];
    }
    offset = end;
  }
  let room = KEPT_CHARACTERS;
  const latest = texts.toReversed().flatMap((text) => {
    const kept = room > 0 ? [text.slice(-room)] : [];
    room -= text.length;
    return kept;
  });
  return { texts: latest.reverse(), cursor: `${session}:${offset}` };
}
