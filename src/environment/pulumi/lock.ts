import { spawnSync } from 'node:child_process';
import { hostname } from 'node:os';
import { errnoOf, Failure } from '../../platform/failure.ts';

export interface Holder {
  description: string;
  /** Unknown for a process on another machine, or one that `ps` does not show. */
  fate: 'alive' | 'gone' | 'unknown';
}

/** Who holds the lock that a Pulumi error speaks of, if it speaks of one. A live holder goes before any other. */
export function holderIn(error: string): Holder | undefined {
  const holders = [...error.matchAll(/created by (.*?)@(\S+) \(pid (\d+)\) at (\S+)/g)].map(
    ([, user, host, pid = '', time]): Holder => ({
      description: `process ${pid} of ${user} on ${host}, since ${time}`,
      fate: host === hostname() ? fateOf(pid) : 'unknown',
    }),
  );
  const worst = (['alive', 'unknown', 'gone'] as const).flatMap((fate) =>
    holders.filter((one) => one.fate === fate),
  )[0];
  const isLocked = /Another update is currently in progress|the stack is currently locked/.test(error);
  return worst ?? (isLocked ? { description: 'an update that the backend does not name', fate: 'unknown' } : undefined);
}

export function lockedBy({ description, fate }: Holder, subject: string): Failure {
  const [state, next] = {
    alive: ['It is still running.', 'Wait for it to end.'],
    gone: ['That process is gone.', `Run \`tmux-claude vm unlock ${subject}\`, and then the command again.`],
    unknown: [
      'Whether it still runs cannot be seen from here.',
      `Once you know that it has ended, run \`tmux-claude vm unlock ${subject} --force\`.`,
    ],
  }[fate] as [string, string];
  return new Failure('locked', `The Pulumi stack of ${subject} is locked by ${description}. ${state}`, next);
}

function fateOf(pid: string): Holder['fate'] {
  try {
    process.kill(Number(pid), 0);
  } catch (error) {
    if (errnoOf(error) === 'ESRCH') return 'gone';
  }
  // After a reboot, another program may have the holder's number. BusyBox's ps has no -p, and so says nothing.
  const { status, stdout } = spawnSync('ps', ['-o', 'stat=', '-o', 'comm=', '-p', pid], { encoding: 'utf8' });
  if (status !== 0) return 'unknown';
  return /^\s*[^Z\s].*pulumi/.test(stdout) ? 'alive' : 'gone';
}
