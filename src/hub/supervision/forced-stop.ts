import { RecordFile } from '../../platform/files/record-file.ts';
import type { Home } from '../../state/settings/home.ts';

// A hub that `hub stop` has to kill cannot tell anybody that this was meant. Its clients and a service manager would
// take it for a crash, and start the next.

export function noteForcedStop(home: Home): void {
  try {
    noteOf(home).write({ at: Date.now() });
  } catch {
    // With a full disk the hub is ended all the same.
  }
}

export function wasForcedToStopSince(home: Home, time: number): boolean {
  const at = noteOf(home).read()?.at;
  return at !== undefined && at >= time && at <= Date.now();
}

export function forgetForcedStop(home: Home): void {
  noteOf(home).remove();
}

function noteOf(home: Home): RecordFile<{ at: number }> {
  return new RecordFile(home.state, 'forced-stop.json');
}
