import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from '../../platform/failure.ts';
import { readIfPresent, writePrivateFile } from '../../platform/files/private-file.ts';
import type { Home } from '../settings/home.ts';

export const STORE_VARIABLE = 'TMUX_CLAUDE_STORE';

/** `name` can be shown and logged. `setting` is the variable's value, and may hold a password. */
export interface StoreLocation {
  kind: 'sqlite' | 'redis';
  name: string;
  setting: string;
}

/** The variable decides. Without it a hub that has not been stopped keeps its store, whoever starts the next. */
export function locateStore(home: Home, variables: NodeJS.ProcessEnv): StoreLocation {
  const setting = variables[STORE_VARIABLE] || readIfPresent(inUseFile(home)) || 'sqlite';
  if (setting === 'sqlite') return { kind: 'sqlite', name: join(home.state, 'store.db'), setting };

  const url = URL.parse(setting);
  if (
    !url ||
    !/^rediss?:$/.test(url.protocol) ||
    !url.hostname ||
    !/^(\/\d*)?$/.test(url.pathname + url.search + url.hash)
  ) {
    // The value is not repeated, since a password that lacks its escapes can be anywhere in it.
    const next =
      'Set it to "sqlite" or to redis[s]://[user:password@]host[:port][/database], with the password percent-encoded.';
    throw new Failure('invalid_settings', `${STORE_VARIABLE} names no store.`, next);
  }
  const name = `${url.protocol}//${url.hostname}:${url.port || 6379}/${Number(url.pathname.slice(1))}`;
  return { kind: 'redis', name, setting };
}

/** A client that names one store is never answered from another. */
export function requireSameStore(home: Home, inUse: string | undefined, variables: Record<string, string>): void {
  if (!variables[STORE_VARIABLE]) return;
  const { name } = locateStore(home, variables);
  if (name === inUse) return;
  const cause = `${STORE_VARIABLE} names ${name}, but the running hub keeps its state in ${inUse}.`;
  throw new Failure('wrong_state', cause, 'Run `tmux-claude hub stop` first, or unset the variable.');
}

/** Exists from a hub's start until it is stopped on purpose, so also after a crash. */
export function inUseFile(home: Home): string {
  return join(home.state, 'hub.wanted');
}

export function markInUse(home: Home, setting: string): void {
  if (readIfPresent(inUseFile(home)) !== setting) writePrivateFile(inUseFile(home), setting);
}

export function unmarkInUse(home: Home): void {
  rmSync(inUseFile(home), { force: true });
}
