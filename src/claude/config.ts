import { existsSync, mkdirSync, realpathSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { poll } from '../platform/async/poll.ts';
import { errnoOf, Failure } from '../platform/failure.ts';
import { readIfPresent, readObjectIfPresent, writePrivateFile } from '../platform/files/private-file.ts';
import { isObject, type JsonObject, parseObject } from '../platform/json.ts';
import type { Variables } from './variables.ts';

export interface ClaudeHome {
  /** Transcripts, tasks and live status. */
  folder: string;
  /** `.claude.json`: what the start-up dialogs were answered with. */
  stateFile: string;
}

const LOCK_STALE_MS = 10_000;

export function claudeHome({ CLAUDE_CONFIG_DIR, HOME = '/' }: Variables): ClaudeHome {
  return {
    folder: CLAUDE_CONFIG_DIR || join(HOME, '.claude'),
    stateFile: join(CLAUDE_CONFIG_DIR || HOME, '.claude.json'),
  };
}

/** Whether Claude Code can authenticate with no variable: by its own login, or by the user's settings. */
export function hasOwnLogin({ folder, stateFile }: ClaudeHome): boolean {
  const state = readObjectIfPresent(stateFile);
  const settings = readIfPresent(join(folder, 'settings.json')) ?? '';
  return (
    Boolean(state?.oauthAccount || state?.primaryApiKey) ||
    existsSync(join(folder, '.credentials.json')) ||
    /"(apiKeyHelper|ANTHROPIC_API_KEY|ANTHROPIC_AUTH_TOKEN|CLAUDE_CODE_USE_\w+)"/.test(settings)
  );
}

/** Answers the start-up dialogs ahead of time. Their preselected answers decline or exit, so Enter would not do. */
export function preAnswer(home: ClaudeHome, folders: string[]): Promise<void> {
  return editState(home, (state) => {
    state.hasCompletedOnboarding = true;
    for (const folder of folders) {
      Object.assign(child(child(state, 'projects'), folder), {
        hasTrustDialogAccepted: true,
        hasClaudeMdExternalIncludesApproved: true,
        hasClaudeMdExternalIncludesWarningShown: true,
      });
    }
  });
}

export function forgetProjects(home: ClaudeHome, folders: string[]): Promise<void> {
  return editState(home, (state) => {
    for (const folder of folders) delete child(state, 'projects')[folder];
  });
}

async function editState({ stateFile }: ClaudeHome, edit: (state: JsonObject) => void): Promise<void> {
  mkdirSync(dirname(stateFile), { recursive: true, mode: 0o700 });
  // Claude Code takes the same lock, a folder, for its own updates.
  const lock = `${stateFile}.lock`;
  if (!(await poll(() => take(lock), 2 * LOCK_STALE_MS))) {
    throw new Failure(
      'startup_failed',
      `${lock} stays locked.`,
      'Remove it if no Claude Code is writing its settings.',
    );
  }
  try {
    const text = readIfPresent(stateFile);
    const state = text === undefined ? {} : parseObject(text);
    if (!state) throw new Failure('invalid_settings', `${stateFile} is not valid JSON.`, 'Repair it and try again.');
    const before = JSON.stringify(state);
    edit(state);
    if (JSON.stringify(state) === before) return;
    writePrivateFile(text === undefined ? stateFile : realpathSync(stateFile), JSON.stringify(state, null, 2));
  } finally {
    rmSync(lock, { recursive: true, force: true });
  }
}

function take(lock: string): boolean {
  try {
    mkdirSync(lock);
    return true;
  } catch (error) {
    if (errnoOf(error) !== 'EEXIST') throw error;
    const age = Date.now() - (statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
    if (age > LOCK_STALE_MS) rmSync(lock, { recursive: true, force: true });
    return false;
  }
}

function child(parent: JsonObject, key: string): JsonObject {
  const present = parent[key];
  const value = isObject(present) ? present : {};
  parent[key] = value;
  return value;
}
