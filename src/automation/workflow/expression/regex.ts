import { MessageChannel, receiveMessageOnPort, Worker } from 'node:worker_threads';
import { LIMITS, LimitReached } from '../limits.ts';
import type { Budget } from './budget.ts';
import { type RegexJob, type RegexReply, serveRegexJobs, type ThreadData } from './regex-thread.ts';
import type { Pattern } from './values.ts';

const START_MS = 30_000;
const IDLE_MS = 10_000;
const WORK_PER_JOB = 100;

let thread: ReturnType<typeof startThread> | undefined;

/** Matches under a time limit. It blocks, so that no other step can run between reading a variable and setting it. */
export function regex(budget: Budget, verb: RegexJob['verb'], pattern: Pattern, text: string, replacement?: string) {
  budget.spend(WORK_PER_JOB);
  thread ??= startThread();
  const { port, answered, idle } = thread;
  idle.refresh();
  Atomics.store(answered, 0, 0);
  port.postMessage({ verb, source: pattern.source, flags: pattern.flags, text, replacement } satisfies RegexJob);
  const reply = isSet(answered, LIMITS.regexMs) && (receiveMessageOnPort(port)?.message as RegexReply | undefined);
  if (reply && 'error' in reply) throw new Error(reply.error);
  if (reply) budget.regexMs -= reply.ms;
  if (reply && budget.regexMs > 0) return reply.value;
  stopThread();
  throw new LimitReached(
    `The pattern ${pattern.toJSON()} ran for over ${LIMITS.regexMs / 1000} s.`,
    'Avoid a repeat inside a repeat, such as (a+)+.',
  );
}

/** The wake-up of the job before can come late, so the flag decides. */
function isSet(flag: Int32Array, timeoutMs: number): boolean {
  const deadline = performance.now() + timeoutMs;
  while (Atomics.load(flag, 0) === 0 && performance.now() < deadline)
    Atomics.wait(flag, 0, 0, deadline - performance.now());
  return Atomics.load(flag, 0) === 1;
}

function startThread() {
  const { port1: port, port2 } = new MessageChannel();
  const answered = new Int32Array(new SharedArrayBuffer(4));
  const program = `import { workerData } from 'node:worker_threads'; (${serveRegexJobs})(workerData);`;
  const worker = new Worker(new URL(`data:text/javascript,${encodeURIComponent(program)}`), {
    workerData: { port: port2, answered, maxCharacters: LIMITS.valueCharacters } satisfies ThreadData,
    transferList: [port2],
    resourceLimits: { maxOldGenerationSizeMb: 512 },
    execArgv: [],
  });
  // A thread that fails gives no answer, which is reported where one is awaited.
  worker.on('error', () => {}).unref();
  if (!isSet(answered, START_MS)) throw new Error('The thread for regular expressions did not start');
  return { worker, port, answered, idle: setTimeout(stopThread, IDLE_MS).unref() };
}

function stopThread(): void {
  clearTimeout(thread?.idle);
  void thread?.worker.terminate();
  thread = undefined;
}
