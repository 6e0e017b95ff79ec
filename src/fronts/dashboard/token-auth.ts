import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { Failure } from '../../platform/failure.ts';
import { readIfPresent, writePrivateFile } from '../../platform/files/private-file.ts';
import type { Home } from '../../state/settings/home.ts';

const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/;
const TICKET_MS = 120_000;

/** Who may use the dashboard: whoever has the token, from a page of its own or from no page at all. */
export class TokenAuth {
  readonly token: string;
  #ticket: { secret: string; until: number } | undefined;

  /** The token is kept, so that an open page and a scraper outlive a restart. */
  constructor(home: Home) {
    const file = join(home.state, 'dashboard.token');
    const kept = readIfPresent(file)?.trim() ?? '';
    this.token = /^[\w-]{32,}$/.test(kept) ? kept : newSecret();
    if (this.token !== kept) writePrivateFile(file, this.token);
  }

  /** For the browser that we open, whose command line other users can read. It buys the token once. */
  issueTicket(): string {
    this.#ticket = { secret: newSecret(), until: Date.now() + TICKET_MS };
    return this.#ticket.secret;
  }

  redeem(request: IncomingMessage): string | undefined {
    const ticket = this.#ticket;
    if (!ticket || Date.now() > ticket.until || !hasBearerToken(request, ticket.secret)) return undefined;
    this.#ticket = undefined;
    return this.token;
  }

  admits(request: IncomingMessage): boolean {
    return hasBearerToken(request, this.token);
  }
}

/** Any port will do, so that `ssh -L` works. A name that merely resolves to loopback does not. */
export function requireOwnOrigin({ headers: { host = '', origin } }: IncomingMessage): void {
  const next = 'Open the address that `tmux-claude dashboard` printed.';
  if (!LOOPBACK_HOST.test(host)) throw new Failure('forbidden', 'The dashboard answers on loopback only.', next);
  if (origin !== undefined && origin !== `http://${host}`)
    throw new Failure('forbidden', 'The request comes from another site.', next);
}

function hasBearerToken({ headers }: IncomingMessage, secret: string): boolean {
  const digest = (text: string) => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(headers.authorization ?? ''), digest(`Bearer ${secret}`));
}

function newSecret(): string {
  return randomBytes(24).toString('base64url');
}
