import { setImmediate } from 'node:timers/promises';
import { allFromProc, hasProc, oneFromProc } from './from-proc.ts';
import { allFromPs, oneFromPs } from './from-ps.ts';
import type { Detail, DetailedProcess, ProcessId, ProcessWith } from './process.ts';

const nextListings = new Map<Detail, Promise<DetailedProcess[]>>();

/** Every process but the zombies. Listing them blocks, so all who ask in one turn of the event loop share a list. */
export function listProcesses<D extends Detail>(detail: D): Promise<ProcessWith<D>[]>;
export function listProcesses(detail: Detail): Promise<DetailedProcess[]> {
  const list = () => {
    nextListings.delete(detail);
    return hasProc ? allFromProc() : allFromPs(detail);
  };
  const listing = nextListings.get(detail) ?? setImmediate().then(list);
  nextListings.set(detail, listing);
  return listing;
}

/** Undefined if it has ended. */
export function identify(pid: number): ProcessId | undefined {
  const found = hasProc ? oneFromProc(pid) : oneFromPs(pid);
  return found && { pid, started: found.started };
}
