import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { runProgram } from './run-program.mjs';

const REAPER = fileURLToPath(new URL('reaper.mjs', import.meta.url));

/** Runs a program so that no process, container or scratch folder of it is left, however it or this process ends. */
export async function runContained(program, args, { env, ...options }) {
  // Short, because sockets lie below it and their paths are limited to about 100 bytes. macOS's own takes over 50.
  const folder = realpathSync(mkdtempSync(join(process.platform === 'darwin' ? '/tmp' : tmpdir(), 'tc')));
  chmodSync(folder, 0o755);
  // Both are detached: a signal to our group must not reach the reaper, and the program's own group marks what it starts.
  const reaper = spawn(process.execPath, [REAPER, folder, env.TEST_DOCKER_HOST ?? ''], {
    detached: true,
    stdio: ['pipe', 'ignore', 'inherit'],
  });
  const reaped = once(reaper, 'exit');
  const code = await runProgram(program, args, {
    ...options,
    env: { ...env, TMPDIR: folder, TEST_RUN_FOLDER: folder },
    detached: true,
    onStart: (pid) => reaper.stdin.write(`${pid}\n`),
  }).finally(() => {
    reaper.stdin.end();
    return reaped;
  });
  return code || (reaper.exitCode ?? 1);
}
