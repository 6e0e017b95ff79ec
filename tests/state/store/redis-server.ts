import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { listenOnLoopback } from '../../../src/protocol/link/socket.ts';
import { locateStore } from '../../../src/state/store/location.ts';
import { RedisServer } from '../../../src/state/store/redis/server.ts';
import { findProgram } from '../../bed/components.ts';

export const redisProgram = findProgram('redis-server');
export const PASSWORD = 'made-up:p@ss/word';

/** A real redis-server on loopback that keeps nothing on disk. */
export async function startRedis() {
  const folder = mkdtempSync(join(tmpdir(), 'tc-redis-'));
  let [port, child, databases] = [0, undefined, 0];
  const launch = () => {
    const settings = { port, bind: '127.0.0.1', dir: folder, save: '', requirepass: PASSWORD, databases: 64 };
    child = spawn(
      redisProgram,
      Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]),
    );
    let output = '';
    return new Promise((resolve) => {
      child.on('exit', () => resolve(false));
      child.stdout.on('data', (chunk) => {
        output += chunk;
        if (output.includes('Ready to accept')) resolve(true);
      });
    });
  };
  const kill = async () => child.kill('SIGKILL') && (await once(child, 'exit'));
  for (let tries = 0; !child || child.exitCode !== null; tries++) {
    if (tries === 5) throw new Error('redis-server does not start.');
    const probe = createServer();
    port = await listenOnLoopback(probe);
    await once(probe.close(), 'close');
    await launch();
  }

  return {
    kill,
    launch,
    pid: () => child.pid,
    /** An empty database, with `send` for commands behind the store's back. */
    database() {
      const url = `redis://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}/${databases++}`;
      const location = locateStore({ state: folder }, { TMUX_CLAUDE_STORE: url });
      const send = (...command) => {
        const server = new RedisServer(location);
        return server.send(command).finally(() => server.close());
      };
      return { url, location, port, send };
    },
    async close() {
      await kill();
      rmSync(folder, { recursive: true });
    },
  };
}
