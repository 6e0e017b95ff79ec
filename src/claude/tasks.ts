import { join } from 'node:path';
import { readObjectIfPresent } from '../platform/files/private-file.ts';
import { namesInFolder } from '../platform/files/record-file.ts';
import { asText } from '../platform/json.ts';
import type { ClaudeHome } from './config.ts';

/** The status of each entry in a session's task list: `pending`, `in_progress` or `completed`. */
export function taskStatuses(home: ClaudeHome, sessionId: string): string[] {
  const folder = join(home.folder, 'tasks', sessionId);
  return namesInFolder(folder)
    .filter((name) => name.endsWith('.json'))
    .flatMap((name) => asText(readObjectIfPresent(join(folder, name))?.status) ?? []);
}
