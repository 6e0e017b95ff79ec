import type { Readable } from 'node:stream';
import { Beats } from '../platform/async/beats.ts';
import { unlessSilent } from '../platform/async/silence.ts';
import type { Failure } from '../platform/failure.ts';
import type { Relay } from '../protocol/relay-client.ts';

const BEAT_MS = 5000;
const SILENT_BEATS = 4;
const CHECK_MS = 3000;
const NO_ANSWER = 'its relay did not answer';

/** Why a link is given up, in words that `isSilence` knows again. */
export function silentFor(ms: number): string {
  return `${NO_ANSWER} (silent for ${ms / 1000} s)`;
}

export function isSilence(failure: Failure): boolean {
  return failure.code === 'unreachable' && failure.message.includes(NO_ANSWER);
}

/** Closes a link that stays open and carries nothing. */
export function closeWhenSilent(relay: Relay, input: Readable): void {
  const beats = new Beats(BEAT_MS, (silentBeats) => {
    if (silentBeats === 2) ping(relay);
    if (silentBeats > SILENT_BEATS) relay.link.close(silentFor(SILENT_BEATS * BEAT_MS));
  }).unref();
  input.on('data', () => beats.reset());
  void relay.link.closed.then(() => beats.stop());
}

/** The same without waiting for the beats. Anything at all that comes up the link shows that it is alive. */
export async function closeIfSilentNow(relay: Relay): Promise<void> {
  const { link } = relay;
  const before = link.bytesReceived;
  await unlessSilent(CHECK_MS, ping(relay));
  if (link.bytesReceived === before) link.close(silentFor(CHECK_MS));
}

function ping(relay: Relay): Promise<unknown> {
  return relay.call('ping', { atOnce: true }).catch(() => {});
}
