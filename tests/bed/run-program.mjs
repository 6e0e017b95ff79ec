import { spawn } from 'node:child_process';
import { once } from 'node:events';

/** Resolves with the exit code. The signal ends the program, which is still waited for. */
export async function runProgram(program, args, { signal, onStart, ...options }) {
  signal.throwIfAborted();
  const child = spawn(program, args, { stdio: ['ignore', 2, 2], ...options });
  onStart?.(child.pid);
  const end = () => child.kill('SIGTERM');
  signal.addEventListener('abort', end);
  try {
    const [code] = await once(child, 'exit');
    return code ?? 1;
  } finally {
    signal.removeEventListener('abort', end);
  }
}

export async function mustRun(program, args, options) {
  const code = await runProgram(program, args, options);
  if (code !== 0) throw new Error(`\`${program} ${args.join(' ')}\` failed with exit code ${code}.`);
}
