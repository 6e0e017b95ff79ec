import { RecordFile } from '../../platform/files/record-file.ts';
import type { Home } from '../settings/home.ts';

/**
 * A client leaves this before it asks for an emergency stop. A hub that has yet to be started then knows of the stop
 * before it does anything else, and so does the one that replaces a hub which does not answer.
 */
export function stopRequestFile(home: Home): RecordFile<{ at: string }> {
  return new RecordFile(home.state, 'emergency-stop.json');
}
