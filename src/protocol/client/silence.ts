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

const TICK_MS = 1000;
const SUSPICION_TICKS = 2;

/**
 * Watches the other end of a wait of any length, and returns the function that ends the watch. Ticks are counted, not
 * time, so neither a machine's sleep nor a delay at this end is taken for silence.
 */
export function watchForSilence({ first, later }: Patience, peer: Peer): () => void {
  let seen = peer.signs();
  let silentTicks = 0;
  let limit = first;
  let pingFrom = 1;
  const timer = setInterval(() => {
    silentTicks++;
    if (peer.signs() !== seen) [seen, silentTicks, limit, pingFrom] = [peer.signs(), 0, later, Math.floor(later / 4)];
    if (silentTicks >= pingFrom) peer.ping();
    if (silentTicks === limit - SUSPICION_TICKS) peer.onSuspicion?.();
    if (silentTicks < limit) return;
    silentTicks = 0;
    peer.onSilent();
  }, TICK_MS);
  return () => clearInterval(timer);
}
