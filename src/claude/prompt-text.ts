/** Claude Code wraps a paste of over 800 characters or 3 lines, and trusts wrapped text less. */
const MAX_PLAIN_CHARACTERS = 700;
const MAX_PLAIN_LINES = 3;

// Joiners and variation selectors stay: emoji and several scripts need them.
const UNTYPABLE = /(?![\n\u200c\u200d])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

/** What is left of `text` once all that a terminal or Claude Code would drop, change or act on is gone. */
export function typable(text: string): string {
  return text.replace(/\r\n?/g, '\n').replaceAll('\t', '    ').replace(UNTYPABLE, '').normalize('NFC').trimEnd();
}

export function isAltered(text: string): boolean {
  return typable(text) !== text.replace(/[ \n]+$/, '');
}

/**
 * The pastes that make up one message. The header keeps a leading `/` or `!` from being run and lets us recognise
 * the message later. The closing space keeps a last `\` or `@name` from swallowing the Enter.
 */
export function pastesFor(message: { messageId: string; from: string; text: string; exactCopy?: string }): string[] {
  const header = `[${message.messageId} from ${message.from}] `;
  const note = message.exactCopy
    ? `(Some characters could not be typed; the exact text is in ${message.exactCopy}) `
    : '';
  const body = `${typable(message.text)} `;
  const whole = header + note + body;
  if (whole.length <= MAX_PLAIN_CHARACTERS && whole.split('\n').length <= MAX_PLAIN_LINES) return [whole];
  return [`${header}${note}Act on this message: `, body];
}

export function messageIdsIn(text: string): string[] {
  return [...text.matchAll(/\[(msg_[0-9a-f]{12}) from /g)].flatMap((match) => match[1] ?? []);
}
