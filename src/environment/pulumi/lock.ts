import { spawnSync } from 'node:child_process';
import { hostname } from 'node:os';
import { errnoOf, Failure } from '../../platform/failure.ts';

export interface LockHolder {
  description: string;
  /** Unknown for a process on another machine, or one that `ps` does not show. */
  status: 'alive' | 'gone' | 'unknown';
}

/** Who holds the lock that a Pulumi error speaks of, if it speaks of one. A live holder goes before any other. */
export function lockHolderIn(error: string): LockHolder | undefined {
  const holders = [...error.matchAll(/created by (.*?)@(\S+) \(pid (\d+)\) at (\S+)/g)].map(
    ([, user, host, pid = '', time]): LockHolder => ({
      description: `process ${pid} of ${user} on ${host}, since ${time}`,
      status: host === hostname() ? statusOf(pid) : 'unknown',
    }),
  );
  const worst = (['alive', 'unknown', 'gone'] as const).flatMap((status) =>
    holders.filter((one) => one.status === status),
  )[0];
  const isLocked = /Another update is currently in progress|the stack is currently locked/.test(error);
  return (
    worst ?? (isLocked ? { description: 'an update that the backend does not name', status: 'unknown' } : undefined)
  );
}

export function lockedBy({ description, status }: LockHolder, subject: string): Failure {
  const [state, next] = {
    alive: ['It is still running.', 'Wait for it to end.'],
    gone: ['That process is gone.', `Run \`tmux-claude vm unlock ${subject}\`, and then the command again.`],
    unknown: [
      'Whether it still runs cannot be seen from here.',
      `Once you know that it has ended, run \`tmux-claude vm unlock ${subject} --force\`.`,
    ],
  }[status] as [string, string];
  return new Failure('locked', `The Pulumi stack of ${subject} is locked by ${description}. ${state}`, next);
}

function statusOf(pid: string): LockHolder['status'] {
  try {
    process.kill(Number(pid), 0);
  } catch (error) {
    if (errnoOf(error) === 'ESRCH') return 'gone';
  }
  // After a reboot, another program may have the holder's number. BusyBox's ps has no -p, and so says nothing.
  const ps = spawnSync('ps', ['-o', 'stat=', '-o', 'comm=', '-p', pid], { encoding: 'utf8' });
  if (ps.status !== 0) return 'unknown';
  return /^\s*[^Z\s].*pulumi/.test(ps.stdout) ? 'alive' : 'gone';
}
