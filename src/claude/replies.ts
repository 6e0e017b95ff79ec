import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { asText, isObject, type JsonObject } from '../platform/json.ts';
import { MAX_COUNT, PROMPT_STEPS, type Tally, tokensIn } from '../protocol/tally.ts';

/** Each block of a reply has a line of its own with the same `id`, and a forked conversation repeats them. */
export interface Reply {
  id: string;
  at: number;
  tally: Tally;
}

/** A conversation's own file, and those of its subagents and of side calls such as compaction. */
export function filesOfConversation(transcript: string): string[] {
  const folder = join(transcript.replace(/\.jsonl$/, ''), 'subagents');
  if (!existsSync(folder)) return [transcript];
  try {
    const names = readdirSync(folder, { recursive: true, encoding: 'utf8' });
    return [transcript, ...names.filter((name) => /\.jsonl(\.record)?$/.test(name)).map((name) => join(folder, name))];
  } catch {
    return [transcript];
  }
}

/** Takes the lines of one file in order, and gives the reply that a line tells of. */
export function replyReader(): (line: JsonObject) => Reply | undefined {
  // A side call names its model when it is sent, and its usage in a later line.
  const modelsBySource = new Map<unknown, unknown>();
  return ({ type, message, attachment, uuid, timestamp }) => {
    const reply = (id: unknown, model: unknown, usage: unknown) => {
      const tally = isObject(usage) && tallyOf(asText(model) ?? 'unknown', usage);
      // What Claude Code says in the model's place, after an error for one, has no tokens.
      if (!tally || typeof id !== 'string' || tokensIn(tally.counts) === 0) return undefined;
      return { id, at: Date.parse(asText(timestamp) ?? ''), tally };
    };
    if (type === 'assistant' && isObject(message)) return reply(message.id ?? uuid, message.model, message.usage);
    if (!isObject(attachment) || attachment.type !== 'model_call') return undefined;
    const { source, sent, came } = attachment;
    if (isObject(sent)) modelsBySource.set(source, sent.model);
    return isObject(came) ? reply(uuid, modelsBySource.get(source), came.usage) : undefined;
  };
}

function tallyOf(model: string, usage: JsonObject): Tally {
  const cacheWrite1h = count(usage.cache_creation, 'ephemeral_1h_input_tokens');
  const counts = {
    replies: 1,
    input: count(usage, 'input_tokens'),
    output: count(usage, 'output_tokens'),
    cacheWrite5m: Math.max(0, count(usage, 'cache_creation_input_tokens') - cacheWrite1h),
    cacheWrite1h,
    cacheRead: count(usage, 'cache_read_input_tokens'),
    webSearches: count(usage.server_tool_use, 'web_search_requests'),
  };
  const promptOver = PROMPT_STEPS.findLast((step) => tokensIn(counts) - counts.output > step) ?? 0;
  return { model: model.slice(0, 200), fast: usage.speed === 'fast', promptOver, counts };
}

function count(holder: unknown, key: string): number {
  const value = isObject(holder) ? holder[key] : 0;
  return typeof value === 'number' && value > 0 ? Math.min(MAX_COUNT, Math.round(value)) : 0;
}
