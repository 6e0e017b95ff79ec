// node reaper.mjs FOLDER [ENGINE]
// Reads the id of a run's process group. When its input ends, as it does even if the runner is killed outright,
// it removes all that the run has left.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout as pause } from 'node:timers/promises';
import { claimedStores, claimStoresIn, RUN_LABEL } from './claims.mjs';
import { listProcesses } from './processes.mjs';

const PATIENCE_MS = 60_000;
const POLL_MS = 50;

const [folder, dockerHost] = process.argv.slice(2);
const ownGroup = Number.parseInt(await text(process.stdin), 10);

for (const step of [endProcesses, removeFromEngine, removeFolder]) {
  try {
    await step();
  } catch (error) {
    console.error(`The run has left something behind. ${error.message}`);
    process.exitCode = 1;
  }
}

/** A person's shell or pager that only looks into the folder is not the run's. */
function isOwnProcess({ group, args, variables }) {
  const isInFolder = (variable) => ['HOME', 'TMPDIR'].some((name) => `${variable}/`.startsWith(`${name}=${folder}/`));
  // A deputy's start script has a group of its own and no variables.
  const runsOwnScript = args[0] === '/bin/sh' && args[1]?.startsWith(`${folder}/`);
  return group === ownGroup || variables.some(isInFolder) || runsOwnScript;
}

/** With their descendants. */
function ownProcesses() {
  const all = listProcesses();
  const own = new Set(all.filter(isOwnProcess).map(({ pid }) => pid));
  for (const pid of own) for (const child of all) if (child.parent === pid) own.add(child.pid);
  return [...own];
}

/** A supervisor may start a hub between a look and a kill, so this goes on until two looks in a row find nothing. */
async function endProcesses() {
  const deadline = Date.now() + PATIENCE_MS;
  for (let emptyLooks = 0; emptyLooks < 2; await pause(POLL_MS)) {
    const pids = ownProcesses();
    emptyLooks = pids.length > 0 ? 0 : emptyLooks + 1;
    if (pids.length > 0 && Date.now() > deadline) throw new Error(`Processes ${pids.join(', ')} outlive SIGKILL.`);
    for (const pid of pids) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch {
        // It has just ended.
      }
    }
  }
}

async function removeFromEngine() {
  if (!dockerHost) return;
  const { default: Docker } = await import('dockerode');
  const docker = new Docker({ socketPath: dockerHost.replace('unix://', ''), timeout: PATIENCE_MS });
  claimStoresIn(folder, folder);
  const stores = new Set(claimedStores(folder));
  const isOwn = ({ Labels }) => Labels?.[RUN_LABEL] === folder || stores.has(Labels?.['tmux-claude.store']);
  // The engine may still be making or removing one for a hub that is gone.
  const deadline = Date.now() + PATIENCE_MS;
  for (let emptyLooks = 0; emptyLooks < 2; await pause(10 * POLL_MS)) {
    const containers = (await docker.listContainers({ all: true })).filter(isOwn);
    const volumes = ((await docker.listVolumes()).Volumes ?? []).filter(isOwn);
    const left = [...containers.map(({ Id }) => Id), ...volumes.map(({ Name }) => Name)];
    emptyLooks = left.length > 0 ? 0 : emptyLooks + 1;
    if (left.length > 0 && Date.now() > deadline) throw new Error(`The engine does not remove ${left.join(', ')}.`);
    await Promise.allSettled(containers.map(({ Id }) => docker.getContainer(Id).remove({ force: true, v: true })));
    await Promise.allSettled(volumes.map(({ Name }) => docker.getVolume(Name).remove()));
  }
}

function removeFolder() {
  // The tests of a full disk mount a small one.
  const mounts = existsSync('/proc/mounts') ? readFileSync('/proc/mounts', 'utf8').split('\n') : [];
  for (const [, path] of mounts.map((line) => line.split(' ')).reverse())
    if (path?.startsWith(`${folder}/`)) execFileSync('umount', ['--lazy', path]);
  rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}
