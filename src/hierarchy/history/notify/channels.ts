import { homedir } from 'node:os';
import { host, runCommand } from '../../../platform/commands.ts';
import { errnoOf, messageOf } from '../../../platform/failure.ts';
import type { HistoryEvent } from '../../../protocol/history.ts';
import type { Occasion } from '../../../protocol/notify.ts';
import { excerpt } from '../../../state/store/history.ts';

export interface Payload extends HistoryEvent {
  /** The same in every repeat of one notification. */
  id: string;
  occasion: Occasion;
}

/** Why a try has failed, in words that hold no secret. `isFinal` if another would fare no better. */
export interface Miss {
  reason: string;
  isFinal: boolean;
}

const COMMAND_MS = 30_000;
const WEBHOOK_MS = 15_000;
const CANNOT_RUN = [126, 127];
const COME_BACK_LATER = [408, 425, 429];

/** The command is the user's own. What agents have said reaches it in variables and on stdin, never in its text. */
export async function callCommand(command: string, payload: Payload): Promise<Miss | undefined> {
  const { id, occasion, text, hierarchyId = '', instanceId = '' } = payload;
  const given = { ID: id, OCCASION: occasion, TEXT: text, HIERARCHY: hierarchyId, INSTANCE: instanceId };
  const variables = Object.entries(given).map(([name, value]) => [
    `TMUX_CLAUDE_EVENT_${name}`,
    value.replace(/\p{Cc}/gu, ''),
  ]);
  const { code, stderr, timedOut } = await runCommand(host, {
    argv: ['/bin/sh', '-c', 'exec /bin/sh -c "$0" >/dev/null', command],
    cwd: homedir(),
    variables: Object.fromEntries(variables),
    input: `${JSON.stringify(payload)}\n`,
    timeoutMs: COMMAND_MS,
  });
  if (code === 0) return undefined;
  if (timedOut) return { reason: `it did not end in ${COMMAND_MS / 1000} s`, isFinal: false };
  const reason = `it ended with ${code}${stderr.trim() && `: ${excerpt(stderr.slice(-300), 300)}`}`;
  return { reason, isFinal: CANNOT_RUN.includes(code) };
}

export async function callWebhook(webhook: string, payload: Payload): Promise<Miss | undefined> {
  const { origin, pathname, search, host, username, password } = new URL(webhook);
  try {
    const login = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64');
    const headers = {
      'content-type': 'application/json',
      'idempotency-key': payload.id,
      ...((username || password) && { authorization: `Basic ${login}` }),
    };
    const request = { method: 'POST', headers, body: JSON.stringify(payload), redirect: 'manual' } as const;
    const response = await fetch(origin + pathname + search, { ...request, signal: AbortSignal.timeout(WEBHOOK_MS) });
    await response.body?.cancel();
    const { ok, status } = response;
    return ok
      ? undefined
      : { reason: `${host} answered ${status}`, isFinal: status < 500 && !COME_BACK_LATER.includes(status) };
  } catch (error) {
    const cause = (error instanceof Error && error.cause) || error;
    return { reason: `${host} was not reached (${errnoOf(cause) ?? messageOf(cause)})`, isFinal: false };
  }
}
