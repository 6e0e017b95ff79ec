import { errnoOf, Failure, messageOf } from './failure.ts';

const ANSWER_MS = 30_000;

/** One HTTP exchange, with a deadline. Only the lack of an answer is a failure. */
export async function fetchText(url: string, request: RequestInit = {}, timeoutMs = ANSWER_MS) {
  try {
    const response = await fetch(url, { ...request, signal: AbortSignal.timeout(timeoutMs) });
    return { status: response.status, ok: response.ok, text: await response.text() };
  } catch (error) {
    const cause = error instanceof Error && error.cause ? error.cause : error;
    const message = `Cannot reach ${URL.parse(url)?.host ?? url}: ${errnoOf(cause) ?? messageOf(cause)}.`;
    throw new Failure('unreachable', message, 'Check your network, and try again.');
  }
}
