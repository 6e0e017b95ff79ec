import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Failure, toFailure } from '../../platform/failure.ts';
import { takeLock } from '../../state/store/lock.ts';
import { watch } from '../providers/gcp/watch.ts';
import { perform } from './actions.ts';
import type { Job, Report } from './job.ts';

// Reads one job from stdin and writes reports to stdout, a line each. Its stderr is the stack's log file.

const TURN_MS = 30 * 60_000;

function report(message: Report, then?: () => void): void {
  process.stdout.write(`${JSON.stringify(message)}\n`, then);
}

/** A run that outlived its hub may still be at work on this stack. */
async function takeTurn({ root, stack, subject, action }: Job, progress: (message: string) => void) {
  mkdirSync(join(root, 'turns'), { recursive: true, mode: 0o700 });
  const attempt = async () => takeLock(join(root, 'turns', stack.name));
  let release = await attempt();
  if (!release && action.verb !== 'unlock') {
    progress(`Waiting for an earlier Pulumi run on ${subject}`);
    release = await watch(attempt, TURN_MS);
  }
  if (release) return release;
  throw new Failure('locked', `A Pulumi run of this hub is still at work on ${subject}.`, 'Wait for it to end.');
}

async function main(): Promise<Report> {
  const job = JSON.parse(await text(process.stdin)) as Job;
  const progress = (message: string) => report({ progress: message });
  process.stderr.write(`\n${new Date().toISOString()} ${job.action.verb} ${job.subject}, process ${process.pid}\n`);
  process.on('exit', await takeTurn(job, progress));
  return { outcome: await perform(job, progress) };
}

process.umask(0o077);
// The hub may be gone.
process.stdout.on('error', () => {});
void main()
  .catch((error: unknown) => ({ failure: toFailure(error).toJSON() }))
  .then((last) => report(last, () => process.exit(0)));
