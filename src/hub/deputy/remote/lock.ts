import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { errnoOf } from '../../../platform/failure.ts';
import { dial, listenPrivately, socketPath } from '../../../protocol/link/socket.ts';

/**
 * Takes a lock that ends with this process, with no native module: a socket that it listens on. The holder is named
 * by the highest of some numbered links. A dead holder's link is outbid, not replaced, so that only one heir wins.
 * Resolves false if another process holds it.
 */
export async function takeSocketLock(folder: string): Promise<boolean> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const own = socketPath(folder, `${randomBytes(4).toString('hex')}.sock`);
  const server = createServer((socket) => socket.destroy()).unref();
  await listenPrivately(server, own);
  const numbers = () =>
    readdirSync(folder)
      .filter((name) => /^\d+$/.test(name))
      .map(Number);
  const highest = () => Math.max(0, ...numbers());
  const link = (number: number) => join(folder, String(number));

  for (;;) {
    const last = highest();
    const holder = await dial(holderOf(link(last)));
    if (holder) {
      holder.destroy();
      server.close();
      return false;
    }
    try {
      symlinkSync(own, link(last + 1));
    } catch (error) {
      if (errnoOf(error) === 'EEXIST') continue;
      throw error;
    }
    // This number may only have been free because a later holder has tidied up.
    if (highest() > last + 1) continue;
    rmSync(holderOf(link(last)), { force: true });
    for (const number of numbers()) if (number <= last) rmSync(link(number), { force: true });
    return true;
  }
}

/** The link's own path may be too long to dial. */
function holderOf(link: string): string {
  try {
    return readlinkSync(link);
  } catch {
    return '/nonexistent';
  }
}
