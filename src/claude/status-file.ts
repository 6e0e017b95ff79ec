import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { readObjectIfPresent } from '../platform/files/private-file.ts';
import { asText } from '../platform/json.ts';
import type { Status } from './activity.ts';
import type { ClaudeHome } from './config.ts';

// These files hold what `claude agents --json` prints. Reading them takes no 150 ms process, and they can be watched.

export interface LiveSession extends Status {
  sessionId: string;
  startedAt: number;
}

export function statusFolder(home: ClaudeHome): string {
  return join(home.folder, 'sessions');
}

/** Undefined also while the file is half written; its completion is another change. */
export function readStatusFile(path: string): LiveSession | undefined {
  const data = readObjectIfPresent(path);
  const [status, sessionId] = [asText(data?.status), asText(data?.sessionId)];
  if (!data || !status || !sessionId) return undefined;
  const at = Number(data.statusUpdatedAt ?? data.updatedAt);
  return { status, sessionId, at, waitingFor: asText(data.waitingFor), startedAt: Number(data.startedAt) };
}

/** By session, since a wrapper script changes the pid; by time, since a killed process leaves its file behind. */
export function findStatusFile(home: ClaudeHome, sessionId: string, launchedAt: number): string | undefined {
  return readdirSync(statusFolder(home))
    .filter((name) => /^\d+\.json$/.test(name))
    .map((name) => join(statusFolder(home), name))
    .find((path) => {
      const session = readStatusFile(path);
      return session?.sessionId === sessionId && session.startedAt >= launchedAt;
    });
}
