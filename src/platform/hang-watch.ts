import type { ChildProcessWithoutNullStreams as Child } from 'node:child_process';
import { totalmem } from 'node:os';
import { Failure } from './failure.ts';
import { RAISE_HANG_LIMIT } from './hang-limit.ts';
import { type ProcessSample, processTree } from './processes/tree.ts';

/** How a command is timed by its progress. */
export interface HangWatch {
  /** Such as `git add in /work`. */
  what: string;
  seconds: number;
  /** What git starts is a filter, a driver or a hook. That those are busy does not show that git gets anywhere. */
  isGit?: boolean;
}

interface Look {
  own: ProcessSample[];
  helpers: ProcessSample[];
  /** Bytes that have passed through its stdin and stdout. */
  passed: number;
}

const BEAT_MS = 1000;
/** A helper that fetches a large file stores this much, and one that keeps a log does not. */
const STORED_STEP_BYTES = 1024 ** 2;

/**
 * Calls `onHang` once the command has made no progress for its time. Progress is read from the system's counters, so a
 * command need print nothing. Beats are counted, not time, so a machine's sleep ends none. A command that is over
 * within the first beat costs one timer.
 */
export function watchForHang(child: Child, watch: HangWatch, onHang: (failure: Failure) => void): () => void {
  let before: Look | undefined;
  let stillBeats = 0;
  let isOver = false;
  const beat = async () => {
    const now = await lookAt(child, watch).catch(() => undefined);
    if (isOver) return;
    const isStill = before && now && !waitsForUs(child) && !hasAdvanced(before, now);
    stillBeats = isStill ? stillBeats + 1 : 0;
    before = now;
    if (now && isStill && isFlooded(now)) onHang(hung(watch, 'was filling the memory', now));
    else if (now && stillBeats >= watch.seconds) onHang(hung(watch, `made no progress for ${watch.seconds} s`, now));
    else timer.refresh();
  };
  const timer = setTimeout(beat, BEAT_MS).unref();
  return () => {
    isOver = true;
    clearTimeout(timer);
  };
}

async function lookAt(child: Child, { isGit }: HangWatch): Promise<Look> {
  const hasExited = child.exitCode !== null || child.signalCode !== null;
  const tree = child.pid === undefined || hasExited ? [] : await processTree(child.pid);
  const passed = Number(Reflect.get(child.stdout, 'bytesRead') ?? 0) - child.stdin.writableLength;
  if (!isGit) return { own: tree, helpers: [], passed };
  // A script that wraps git is neither.
  const look: Look = { own: [], helpers: [], passed };
  for (const one of tree) {
    const isBelow = (others: ProcessSample[]) => others.some(({ pid }) => pid === one.parent);
    if (isBelow(look.helpers) || (isBelow(look.own) && one.program !== 'git')) look.helpers.push(one);
    else if (one.program.startsWith('git')) look.own.push(one);
  }
  return look;
}

/** For more input, or for its output to be taken. The command at the other end, or the link, is then the one to watch. */
function waitsForUs({ stdin, stdout }: Child): boolean {
  return (stdin.writable && stdin.writableLength === 0) || (!stdout.readableFlowing && stdout.readableLength > 0);
}

function hasAdvanced(before: Look, now: Look): boolean {
  const total = (samples: ProcessSample[], counter: 'effort' | 'written' | 'stored') =>
    samples.reduce((sum, sample) => sum + sample[counter], 0);
  const moved = (whose: 'own' | 'helpers', counter: 'effort' | 'written') =>
    total(before[whose], counter) !== total(now[whose], counter);
  const steps = ({ helpers }: Look) => Math.floor(total(helpers, 'stored') / STORED_STEP_BYTES);
  // git starts a filter anew for each file.
  const started = ({ own, helpers }: Look) =>
    [...own, ...helpers.filter(({ parent }) => own.some(({ pid }) => pid === parent))].map(({ pid }) => pid).join();
  if (now.passed !== before.passed || started(now) !== started(before)) return true;
  if (moved('own', 'written') || steps(now) > steps(before)) return true;
  // Merely taking in what a helper prints can go on for ever.
  if (moved('helpers', 'written') || moved('helpers', 'effort')) return false;
  return moved('own', 'effort') || now.own.some(({ state, waitsForDisk }) => state === 'working' && !waitsForDisk);
}

/** git keeps all that a filter prints in memory. */
function isFlooded({ own, helpers }: Look): boolean {
  const memory = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
  return helpers.length > 0 && own.some(({ memoryBytes }) => memoryBytes > memory / 3);
}

function hung({ what, isGit }: HangWatch, how: string, { own, helpers }: Look): Failure {
  const likely = () => {
    if (own.some(({ state }) => state === 'stopped')) return 'Something had stopped it with a signal.';
    if (own.some(({ waitsForDisk }) => waitsForDisk)) return 'It was waiting for a file system that may be hung.';
    const helper = helpers.at(-1)?.program;
    if (helper) return `It was waiting for ${helper}, most likely a filter or a driver that .gitattributes names.`;
    return `The likely cause is ${isGit ? 'a filter, ' : ''}a lock, a named pipe in place of a file, or a hung file system.`;
  };
  return new Failure(
    'timeout',
    `${what} ${how}, and was ended. ${likely()}`,
    `Remove the cause and try again. ${RAISE_HANG_LIMIT}`,
  );
}
