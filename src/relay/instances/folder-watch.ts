import { type FSWatcher, mkdirSync, watch } from 'node:fs';
import { log } from '../../platform/log.ts';

/** Calls back with the name of each file that changes in the folder. Returns how to stop. */
export function watchFolder(folder: string, onChange: (name: string | null) => void): () => void {
  let watcher: FSWatcher | undefined;
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    watcher = watch(folder, (_event, name) => onChange(name)).on('error', (error) => log(`Watching ${folder}`, error));
  } catch (error) {
    // The relay's regular sweep sees the same changes, only later.
    log(`Cannot watch ${folder}`, error);
  }
  return () => watcher?.close();
}
