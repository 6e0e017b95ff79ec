import { constants } from 'node:os';

/** After a signal, a spawn that is nearly done may finish, so that it is then taken down in the ordinary way. */
const SPAWN_GRACE_MS = 5000;

/** The first signal asks for an orderly end. A second one ends the process at once. */
export function stopOnSignal() {
  const [now, later] = [new AbortController(), new AbortController()];
  let received: NodeJS.Signals = 'SIGINT';
  const release = () => process.off('SIGINT', stop).off('SIGTERM', stop).off('SIGHUP', stop);
  const stop = (signal: NodeJS.Signals) => {
    received = signal;
    release();
    now.abort();
    setTimeout(() => later.abort(), SPAWN_GRACE_MS).unref();
  };
  process.on('SIGINT', stop).on('SIGTERM', stop).on('SIGHUP', stop);
  return { signal: now.signal, afterGrace: later.signal, release, exitCode: () => 128 + constants.signals[received] };
}
