import { existsSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import type { Failure } from '../../platform/failure.ts';
import type { Home } from '../settings/home.ts';
import type { StoreLocation } from './location.ts';
import { refuseIfMovedOut } from './moved-out.ts';
import type { Contents, ReplaceableStore } from './replaceable.ts';
import type { Store } from './store.ts';

export interface StoreWatcher {
  log(line: string): void;
  /** Another hub has taken the store. Nothing more can be written. */
  onLost(reason: Failure): void;
}

/** Opens a store for a hub. The caller holds the home's lock. */
export async function openStore(home: Home, location: StoreLocation, watcher: StoreWatcher): Promise<Store> {
  refuseIfMovedOut(home, location);
  return openToReplace(home, location, watcher);
}

export async function openToReplace(
  home: Home,
  location: StoreLocation,
  watcher: StoreWatcher,
): Promise<ReplaceableStore> {
  if (location.kind === 'sqlite') return (await import('./sqlite.ts')).openSqliteStore(location.name);
  // The inode tells this home from a copy of it on a machine of the same name.
  const holder = { home: `${hostname()}:${home.state}`, inode: statSync(home.state).ino, pid: process.pid };
  return (await import('./redis/store.ts')).openRedisStore(location, { holder, ...watcher });
}

/** What a store holds at one moment, whether or not a hub has it. Undefined if it has never been used. */
export async function readStore(location: StoreLocation): Promise<Contents | undefined> {
  if (location.kind === 'redis') return (await import('./redis/contents.ts')).readRedisStore(location);
  return existsSync(location.name) ? (await import('./sqlite.ts')).readSqliteStore(location.name) : undefined;
}
