import Database from 'libsql';
import { messageOf } from '../../platform/failure.ts';

/**
 * Takes a lock that the kernel gives back when this process ends, however it ends. Node has no `flock`, but SQLite
 * does. Returns how to release it, or undefined if another process holds it.
 */
export function takeLock(path: string): (() => void) | undefined {
  const database = new Database(path, { timeout: 0 });
  try {
    database.exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE');
    return () => database.close();
  } catch (error) {
    database.close();
    if (/locked|busy/i.test(messageOf(error))) return undefined;
    throw error;
  }
}
