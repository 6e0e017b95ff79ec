import type { Readable } from 'node:stream';
import type { Relay } from '../protocol/relay-client.ts';

const BEAT_MS = 5000;
const SILENT_BEATS = 4;

/** Closes a link that stays open and carries nothing. Beats are counted, not time, so a host's sleep closes none. */
export function closeWhenSilent(relay: Relay, input: Readable): void {
  let silentBeats = 0;
  input.on('data', () => {
    silentBeats = 0;
  });
  const timer = setInterval(() => {
    silentBeats++;
    if (silentBeats === 2) relay.call('ping', {}).catch(() => {});
    if (silentBeats > SILENT_BEATS) relay.link.close(`it has been silent for ${(SILENT_BEATS * BEAT_MS) / 1000} s`);
  }, BEAT_MS).unref();
  void relay.link.closed.then(() => clearInterval(timer));
}
