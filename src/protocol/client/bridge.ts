import { Failure, messageOf, toFailure } from '../../platform/failure.ts';
import type { JsonObject } from '../../platform/json.ts';
import type { Client } from './client.ts';
import { JsonInput } from './json-input.ts';

const USAGE = `Usage: tmux-claude bridge <operation> ['<json>' | -]\n`;

/** What callers of tmux-claude-mcp-server's bridge parse, for its five verbs. */
const SHAPES = new Map<string, (result: JsonObject) => JsonObject>([
  ['spawn', (result) => ({ instanceId: result.instanceId, result, message: 'Instance spawned' })],
  ['list', ({ instances }) => ({ instances, count: Array.isArray(instances) ? instances.length : 0 })],
  ['send', (result) => ({ message: 'Message sent', result })],
  ['read', (result) => result],
  ['terminate', (result) => ({ message: 'Instance terminated', result })],
]);

/** Calls one operation and prints one line of JSON. Resolves with the exit code. */
export async function runBridge(client: Client, [name, json = '{}', ...extra]: string[]): Promise<number> {
  if (!name) {
    process.stderr.write(USAGE);
    return 1;
  }
  const print = (line: JsonObject) => process.stdout.write(`${JSON.stringify(line)}\n`);
  try {
    if (extra.length > 0) throw badJson('it came as several arguments');
    const result = await client.call(name, parse(json === '-' ? await readStdin() : json));
    print({ success: true, ...(SHAPES.get(name)?.(result) ?? { result }) });
    return 0;
  } catch (error) {
    const failure = toFailure(error);
    print({ success: false, error: failure.advice, code: failure.code });
    return 1;
  } finally {
    await client.close();
  }
}

async function readStdin(): Promise<string> {
  const { refusal, text } = await new JsonInput().read(process.stdin).finally(() => process.stdin.destroy());
  if (refusal) throw refusal;
  return text;
}

function parse(json: string): unknown {
  try {
    return JSON.parse(json.trim() || '{}');
  } catch (error) {
    throw badJson(messageOf(error));
  }
}

function badJson(cause: string): Failure {
  const next = 'Pass one JSON object in single quotes, or "-" to read it from stdin.';
  return new Failure('invalid_argument', `The arguments are not valid JSON: ${cause}.`, next);
}
