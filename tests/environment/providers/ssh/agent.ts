import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { scratchFolder } from './sshd.ts';

/** A real ssh-agent that holds these unencrypted keys. */
export async function startAgent(...keys) {
  const socket = join(scratchFolder(), 'agent.sock');
  const agent = spawn('ssh-agent', ['-D', '-a', socket], { stdio: ['ignore', 'pipe', 'ignore'] });
  const exited = once(agent, 'exit');
  const stop = () => {
    agent.kill();
    return exited;
  };
  onTestFinished(stop);
  await once(agent.stdout, 'data');
  const env = { PATH: process.env.PATH, SSH_AUTH_SOCK: socket };
  for (const { file } of keys) execFileSync('ssh-add', ['-q', '-'], { env, input: readFileSync(file) });
  return { socket, stop };
}
