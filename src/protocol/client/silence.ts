import { Beats } from '../../platform/async/beats.ts';

/** Seconds of silence: before the first sign of life, and between two later ones. */
export interface Patience {
  first: number;
  later: number;
}

/** A call that is under way is worth more than one that can be made again, so it is given up later. */
export const USUAL_PATIENCE: Patience = { first: 8, later: 20 };
export const SHORT_PATIENCE: Patience = { first: 5, later: 5 };

export interface Peer {
  /** A count that grows whenever the other end shows life. */
  signs(): number;
  /** Asks for a sign. */
  ping(): void;
  /** Comes shortly before `onSilent`, unless a sign does. */
  onSuspicion?(): void;
  /** If the watch is not ended here, it begins anew. */
  onSilent(): void;
}

const BEAT_MS = 1000;
const SUSPICION_BEATS = 2;

/** Watches the other end of a wait of any length, and pings it when it is quiet. Returns what ends the watch. */
export function pingUntilSilent({ first, later }: Patience, peer: Peer): () => void {
  let seen = peer.signs();
  let limit = first;
  let pingFrom = 1;
  const beats = new Beats(BEAT_MS, (count) => {
    let silentBeats = count;
    if (peer.signs() !== seen) {
      beats.reset();
      [seen, silentBeats, limit, pingFrom] = [peer.signs(), 0, later, Math.floor(later / 4)];
    }
    if (silentBeats >= pingFrom) peer.ping();
    if (silentBeats === limit - SUSPICION_BEATS) peer.onSuspicion?.();
    if (silentBeats < limit) return;
    beats.reset();
    peer.onSilent();
  });
  return () => beats.stop();
}
