import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { poll } from '../../platform/async/poll.ts';
import { Failure, toFailure } from '../../platform/failure.ts';
import { takeLock } from '../../state/store/lock.ts';
import { runAction } from './actions.ts';
import type { Cloud } from './cloud.ts';
import type { Job, Report } from './job.ts';

const EARLIER_RUN_MS = 30 * 60_000;

/**
 * The whole life of a cloud's job process. It reads one job from stdin, writes reports to stdout, a line each, and
 * exits. Its stderr is the stack's log file.
 */
export function serveJob(cloud: Cloud): void {
  process.umask(0o077);
  // The hub may be gone.
  process.stdout.on('error', () => {});
  void readAndRun(cloud)
    .catch((error: unknown) => ({ failure: toFailure(error).toJSON() }))
    .then((last) => report(last, () => process.exit(0)));
}

async function readAndRun(cloud: Cloud): Promise<Report> {
  const job = JSON.parse(await text(process.stdin)) as Job;
  const progress = (message: string) => report({ progress: message });
  process.stderr.write(`\n${new Date().toISOString()} ${job.action.verb} ${job.subject}, process ${process.pid}\n`);
  process.on('exit', await excludeOtherRuns(job, progress));
  return { outcome: await runAction(cloud, job, progress) };
}

/** A run that outlived its hub may still be at work on this stack. Resolves with how to let the next one in. */
async function excludeOtherRuns({ root, stack, subject, action }: Job, progress: (message: string) => void) {
  mkdirSync(join(root, 'turns'), { recursive: true, mode: 0o700 });
  const attempt = async () => takeLock(join(root, 'turns', stack.name));
  let release = await attempt();
  if (!release && action.verb !== 'unlock') {
    progress(`Waiting for an earlier Pulumi run on ${subject}`);
    release = await poll(attempt, EARLIER_RUN_MS, { firstMs: 100, longestMs: 3000 });
  }
  if (release) return release;
  throw new Failure('locked', `A Pulumi run of this hub is still at work on ${subject}.`, 'Wait for it to end.');
}

function report(message: Report, then?: () => void): void {
  process.stdout.write(`${JSON.stringify(message)}\n`, then);
}
