import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from '../../platform/failure.ts';
import { readIfPresent, writePrivateFile } from '../../platform/files/private-file.ts';
import type { Home } from '../settings/home.ts';
import { STORE_VARIABLE, type StoreLocation } from './location.ts';

// A home's SQLite store is what a client without the variable gets. Once its state has moved on, a hub on it would
// claim the same environments by records that are out of date, and send and fire again what is done.

export function markMovedOut(home: Home, to: StoreLocation): void {
  writePrivateFile(noteOf(home), to.name);
}

export function unmarkMovedOut(home: Home): void {
  rmSync(noteOf(home), { force: true });
}

export function refuseIfMovedOut(home: Home, { kind, name }: StoreLocation): void {
  const to = kind === 'sqlite' && readIfPresent(noteOf(home));
  if (!to) return;
  const next =
    `Name that store in ${STORE_VARIABLE}, or bring the state back with \`state export\` and \`state import --replace\`. ` +
    `To use the old state as it is, remove ${noteOf(home)}.`;
  throw new Failure('wrong_state', `The state in ${name} has been moved to ${to}.`, next);
}

function noteOf(home: Home): string {
  return join(home.state, 'store.moved');
}
