import { spawn } from 'node:child_process';
import { closeSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { systemPath } from './system-packages.mjs';

// Short, because the engine's sockets lie below it and a socket's path is limited to about 100 bytes.
const RUN_FOLDER = '/run/tmux-claude-bed';
const OWNER_FILE = join(RUN_FOLDER, 'owner.json');
export const CACHE_FOLDER = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'tmux-claude-bed');
const START_TIMEOUT_MS = 90_000;
const STOP_TIMEOUT_MS = 30_000;
const POLL_MS = 100;

export const privateHost = `unix://${RUN_FOLDER}/docker.sock`;

export function isServing() {
  return liveOwner()?.serving === true;
}

/**
 * Starts a dockerd that leaves the machine's networking alone and keeps its images between runs. There can be one,
 * so this waits for another run to finish with it. Resolves with the function that stops it.
 */
export async function startPrivateEngine({ serving, signal, answers }) {
  await takeOwnership(serving, signal);
  const release = () => rmSync(OWNER_FILE, { force: true });
  // Left by a run that was killed outright. It is used, but is not ours to stop.
  if (await answers()) return release;

  console.error('Starting a private Docker engine');
  const logFile = join(CACHE_FOLDER, 'dockerd.log');
  const daemon = spawnDaemon(logFile);
  let running = true;
  const exited = new Promise((resolve) => daemon.on('exit', resolve).on('error', resolve)).then(() => {
    running = false;
  });
  process.on('exit', () => daemon.kill('SIGTERM'));
  const stop = async () => {
    daemon.kill('SIGTERM');
    const timer = setTimeout(() => daemon.kill('SIGKILL'), STOP_TIMEOUT_MS);
    await exited;
    clearTimeout(timer);
    release();
  };

  const deadline = Date.now() + START_TIMEOUT_MS;
  while (running && !signal.aborted && Date.now() < deadline) {
    if (await answers()) return stop;
    await pause(POLL_MS);
  }
  await stop();
  throw new Error(`dockerd did not start:\n${readFileSync(logFile, 'utf8').split('\n').slice(-10).join('\n')}`);
}

function spawnDaemon(logFile) {
  const configFile = join(RUN_FOLDER, 'daemon.json');
  const config = {
    'data-root': join(CACHE_FOLDER, 'docker'),
    'exec-root': join(RUN_FOLDER, 'exec'),
    pidfile: join(RUN_FOLDER, 'dockerd.pid'),
    hosts: [privateHost],
    bridge: 'none',
    iptables: false,
    'ip-masq': false,
    'ip-forward': false,
  };
  writeFileSync(configFile, JSON.stringify(config));
  mkdirSync(CACHE_FOLDER, { recursive: true });
  const log = openSync(logFile, 'w');
  // Detached, so that Ctrl-C reaches the tests first and they can still clean up.
  const options = { stdio: ['ignore', log, log], detached: true, env: { ...process.env, PATH: systemPath } };
  const daemon = spawn('dockerd', ['--config-file', configFile], options);
  closeSync(log);
  return daemon;
}

async function takeOwnership(serving, signal) {
  mkdirSync(RUN_FOLDER, { recursive: true });
  const other = liveOwner();
  if (other) console.error(`Waiting for process ${other.pid} to finish with the test bed; --serve lets runs share one`);
  while (liveOwner()) await pause(POLL_MS, undefined, { signal });
  writeFileSync(OWNER_FILE, JSON.stringify({ pid: process.pid, serving }));
  // Of two runs that start together, the later write wins.
  await pause(POLL_MS);
  if (liveOwner()?.pid !== process.pid) await takeOwnership(serving, signal);
}

function liveOwner() {
  try {
    const owner = JSON.parse(readFileSync(OWNER_FILE, 'utf8'));
    return readFileSync(`/proc/${owner.pid}/cmdline`, 'utf8').includes('test.mjs') ? owner : undefined;
  } catch {
    return undefined;
  }
}
