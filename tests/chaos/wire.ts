import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type NetConnectOpts, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';

/** A stretch of network in front of a server of the test's own. It listens at `path`, or else on a loopback port. */
export async function startWire(target: NetConnectOpts, path?: string) {
  const pairs = new Set<Socket[]>();
  const join = ([near, far]: Socket[]) => near.pipe(far).pipe(near);
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
    const pair = [near, connect({ ...target, allowHalfOpen: true, noDelay: true })];
    pairs.add(pair);
    for (const [index, socket] of pair.entries()) {
      socket.on('error', () => {});
      socket.on('close', () => {
        pairs.delete(pair);
        pair[1 - index].destroySoon();
      });
    }
    join(pair);
  });
  await once(path ? server.listen(path) : server.listen(0, '127.0.0.1'), 'listening');
  const cut = () => {
    for (const socket of [...pairs].flat()) socket.destroy();
  };
  onTestFinished(() => {
    server.close();
    cut();
  });
  return {
    port: (server.address() as AddressInfo).port,
    cut,
    /** The present connections stay open and carry nothing. Returns how to let all that is held up through. */
    stall() {
      const stalled = [...pairs];
      for (const socket of stalled.flat()) socket.unpipe().pause();
      return () => stalled.filter((pair) => pairs.has(pair)).forEach(join);
    },
  };
}
