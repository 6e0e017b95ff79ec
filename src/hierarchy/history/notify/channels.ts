import { spawn } from 'node:child_process';
import { homedir } from 'node:os';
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
export function runCommand(command: string, payload: Payload): Promise<Miss | undefined> {
  const { id, occasion, text, hierarchyId = '', instanceId = '' } = payload;
  const given = { ID: id, OCCASION: occasion, TEXT: text, HIERARCHY: hierarchyId, INSTANCE: instanceId };
  const variables = Object.entries(given).map(([name, value]) => [
    `TMUX_CLAUDE_EVENT_${name}`,
    value.replace(/\p{Cc}/gu, ''),
  ]);
  const env = { ...process.env, ...Object.fromEntries(variables) };
  return new Promise((resolve) => {
    const child = spawn('/bin/sh', ['-c', command], {
      env,
      cwd: homedir(),
      detached: true,
      stdio: ['pipe', 'ignore', 'pipe'],
    });
    let stderr = '';
    child.stderr.on('data', (chunk) => {
      stderr = (stderr + chunk).slice(-300);
    });
    child.stdin.on('error', () => {}).end(`${JSON.stringify(payload)}\n`);
    const end = (miss?: Miss) => {
      clearTimeout(timer);
      resolve(miss);
    };
    const timer = setTimeout(() => {
      // A group that has ended cannot be signalled, and an error here would end the hub.
      if (child.pid && child.exitCode === null && !child.signalCode) process.kill(-child.pid, 'SIGKILL');
      end({ reason: `it did not end in ${COMMAND_MS / 1000} s`, isFinal: false });
    }, COMMAND_MS);
    child.on('error', (error) => end({ reason: error.message, isFinal: false }));
    // What it has started in the background may hold stderr open.
    child.on('exit', (code) => code === 0 && end());
    child.on('close', (code, signal) => {
      const reason = `it ended with ${code ?? signal}${stderr.trim() && `: ${excerpt(stderr, 300)}`}`;
      end({ reason, isFinal: CANNOT_RUN.includes(code ?? 0) });
    });
  });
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
