import { spawn } from 'node:child_process';
import { stat } from 'node:fs/promises';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import { errnoOf, Failure } from '../../platform/failure.ts';
import { endGroup } from '../../platform/signals.ts';
import type { JobReply, WorkflowJobs } from '../../protocol/workflow-jobs.ts';

const KEPT_BYTES = 1024 * 1024;
/** A server that the script has started may hold its output open for good. */
const LATE_OUTPUT_MS = 1000;

export async function runScript(job: WorkflowJobs['script'], signal: AbortSignal): Promise<JobReply<'script'>> {
  await stat(job.cwd);
  signal.throwIfAborted();
  const child = start(job);
  const [stdout, stderr] = [keep(child.stdout), keep(child.stderr)];
  const stop = () => endGroup(child.pid);
  signal.addEventListener('abort', stop);
  child.stdin.on('error', () => {}).end(job.stdin);
  const code = await new Promise<number>((resolve, reject) => {
    const end = (status: number | null, by: NodeJS.Signals | null) =>
      resolve(status ?? 128 + (by ? constants.signals[by] : 0));
    child.on('error', reject).on('close', end);
    // The second wait lets output that is already in the pipe be read, however late the timer was.
    child.on('exit', (status, by) => setTimeout(() => setImmediate(end, status, by), LATE_OUTPUT_MS));
  }).finally(() => signal.removeEventListener('abort', stop));
  return { code, stdout: stdout.text(), stderr: stderr.text(), truncated: stdout.isCut() || stderr.isCut() };
}

function start({ script, args, cwd, variables }: WorkflowJobs['script']) {
  try {
    return spawn('/bin/sh', ['-c', script, 'sh', ...args], { cwd, env: variables, detached: true });
  } catch (error) {
    const why = { E2BIG: 'is too long', ERR_INVALID_ARG_VALUE: 'holds a NUL character' }[errnoOf(error) ?? ''];
    if (!why) throw error;
    throw new Failure('invalid_argument', `A value for the script ${why}.`, 'Pass it as `stdin`.');
  }
}

/** The end of the output, where a failure shows. */
function keep(output: Readable) {
  const chunks: Buffer[] = [];
  let [held, total] = [0, 0];
  output.on('data', (chunk: Buffer) => {
    chunks.push(chunk);
    held += chunk.length;
    total += chunk.length;
    while (held - (chunks[0]?.length ?? 0) >= KEPT_BYTES) held -= chunks.shift()?.length ?? 0;
  });
  return { text: () => Buffer.concat(chunks).subarray(-KEPT_BYTES).toString(), isCut: () => total > KEPT_BYTES };
}
