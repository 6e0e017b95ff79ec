import { basename } from 'node:path';
import { Failure } from '../platform/failure.ts';
import { shorten } from '../platform/shorten.ts';
import { MAX_CONVERSATION_ENTRIES, MAX_ENTRY_CHARACTERS } from '../protocol/vocabulary.ts';
import type { ConversationPage } from '../protocol/watching.ts';
import { readTranscript } from './transcript.ts';

/** How a long message is typed, and how Claude Code then wraps it. */
const PASTED = /Act on this message:\s*<pasted_content id="\w+">\n([\s\S]*?)\s*<\/pasted_content id="\w+">/;

/** The latest entries after `cursor`, which is `<session>:<byte offset of a line>`. */
export function conversationSince(path: string | undefined, cursor = ':0'): ConversationPage {
  const match = /^([\w-]*):(\d{1,15})$/.exec(cursor);
  if (!match) throw new Failure('invalid_argument', `"${cursor}" is no cursor of a conversation.`, 'Leave it out.');
  const session = basename(path ?? '', '.jsonl');
  // After /clear the conversation is in a new file.
  let offset = match[1] === session ? Number(match[2]) : 0;
  const entries: ConversationPage['entries'] = [];
  let skipped = 0;
  for (const line of path ? readTranscript(path, offset) : []) {
    for (const { kind, text } of line.entries) {
      const plain = kind === 'user' ? text.replace(PASTED, '$1') : text;
      entries.push({ kind, text: shorten(plain, MAX_ENTRY_CHARACTERS) });
    }
    skipped += entries.splice(0, Math.max(0, entries.length - MAX_CONVERSATION_ENTRIES)).length;
    offset = line.end;
  }
  return { entries, skipped, cursor: `${session}:${offset}` };
}
