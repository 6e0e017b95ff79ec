/** Stable codes: programs branch on them, so one is never renamed or given a new meaning. */
export const failureCodes = [
  'invalid_argument',
  'invalid_settings',
  'invalid_time',
  'not_found',
  'already_exists',
  'forbidden',
  'limit_reached',
  'wrong_state',
  'missing_credential',
  'missing_tool',
  'engine_unavailable',
  'image_unavailable',
  'unreachable',
  'host_key_unknown',
  'host_key_refused',
  'locked_key',
  'startup_failed',
  'setup_failed',
  'consent_required',
  'api_disabled',
  'cloud_failed',
  'locked',
  'git_failed',
  'unsaved_work',
  'disk_full',
  'store_unusable',
  'hub_unavailable',
  'hub_restarting',
  'timeout',
  'cancelled',
  'internal',
] as const;

export type FailureCode = (typeof failureCodes)[number];

export interface FailureData {
  code: FailureCode;
  message: string;
  next: string;
}

/** An error meant for people: what went wrong (`message`) and what to do about it (`next`). */
export class Failure extends Error {
  constructor(
    readonly code: FailureCode,
    message: string,
    readonly next: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  toJSON(): FailureData {
    return { code: this.code, message: this.message, next: this.next };
  }

  /** The cause and the next step as one text. */
  get advice(): string {
    return `${this.message}${this.message.includes('\n') ? '\n' : ' '}${this.next}`;
  }
}

/** Why a connection fails, in words, by the code of its error. */
export const socketProblems: Record<string, string> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'the connection was reset',
  ETIMEDOUT: 'no answer in time',
  EHOSTUNREACH: 'host unreachable',
  ENETUNREACH: 'network unreachable',
  ENOTFOUND: 'unknown host',
  EAI_AGAIN: 'unknown host',
};

const DISK_FULL = /ENOSPC|EDQUOT|SQLITE_FULL|no space left on device|disk is full|disk quota exceeded/i;

/** Gives any thrown value the shape of a Failure. */
export function toFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  const message = messageOf(error);
  if (isDiskFull(message)) return diskFull(message);
  if (error instanceof Error && error.name === 'AbortError') return cancelled();
  return new Failure('internal', message, 'See `tmux-claude hub logs` for details.', { cause: error });
}

export function isDiskFull(message: string): boolean {
  return DISK_FULL.test(message);
}

export function diskFull(detail: string): Failure {
  return new Failure('disk_full', `The disk is full (${detail.trim()}).`, 'Free some space and try again.');
}

export function cancelled(): Failure {
  return new Failure('cancelled', 'The call was cancelled.', 'Run it again if it is still wanted.');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as ENOENT. */
export function errnoOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

/** For `catch`: makes undefined of the error that there is no such file. */
export function ifMissing(error: unknown): undefined {
  if (errnoOf(error) !== 'ENOENT' && errnoOf(error) !== 'ENOTDIR') throw error;
}
