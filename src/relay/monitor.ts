import { basename, dirname, join } from 'node:path';
import { Changes } from '../async/changes.ts';
import { activityOf, type Observed, observe, type Signal, stateOf } from '../claude/activity.ts';
import type { ClaudeHome } from '../claude/config.ts';
import type { Hook } from '../claude/hooks.ts';
import { messageIdsIn } from '../claude/prompt-text.ts';
import { findStatusFile, readStatusFile, statusFolder } from '../claude/status-file.ts';
import { isInterruption, readTranscript } from '../claude/transcript.ts';
import type { AgentEvent, MessageFate } from '../contract/relay.ts';
import { watchFolder } from './folder-watch.ts';

/** What a new relay needs in order to go on watching an instance. */
export interface Memory {
  home: ClaudeHome;
  sessionId: string;
  launchedAt: number;
  observed: Observed;
  statusFile?: string;
  transcript?: { path: string; offset: number };
  /** Messages that were typed and are not yet in the transcript. */
  inFlight: Record<string, { accepted: boolean; at: number; inTurn?: boolean }>;
  /** The latest messages that are in it, or that Claude Code dropped once. */
  consumed: string[];
  dropped: string[];
}

const REMEMBERED_MESSAGES = 200;
/** How long an idle Claude Code may sit on a message before it counts as dropped. */
const PATIENCE_MS = { accepted: 5000, typed: 60_000 };

/** Follows one Claude Code through its hooks, status file and transcript, and reports what changes. */
export class Monitor {
  readonly changes = new Changes();
  /** How many interruptions the transcript has shown. */
  interruptions = 0;
  #reported = '';
  readonly #stopWatchingStatus: () => void;
  #stopWatchingTranscript = () => {};

  constructor(
    readonly memory: Memory,
    private readonly report: (event: AgentEvent) => void,
  ) {
    this.#stopWatchingStatus = watchFolder(statusFolder(memory.home), (name) => {
      if (!name || !memory.statusFile || name === basename(memory.statusFile)) this.refresh();
    });
    this.#watchTranscript();
  }

  get activity() {
    return activityOf(this.memory.observed);
  }

  /** A new process starts: what the old one had not written to its transcript is lost, and goes back to the hub. */
  launched(): void {
    this.#readTranscript();
    for (const messageId of Object.keys(this.memory.inFlight)) this.#conclude(messageId, 'returned');
    Object.assign(this.memory, { launchedAt: Date.now(), statusFile: undefined });
    this.signal({ type: 'launch' });
  }

  hook({ signal, transcriptPath, prompt = '' }: Hook): void {
    // The hook is newer than whatever the status file says now.
    this.#readStatus();
    if (transcriptPath) this.#follow(transcriptPath);
    for (const messageId of messageIdsIn(prompt)) {
      const typed = this.memory.inFlight[messageId];
      if (!typed || typed.accepted) continue;
      this.memory.inFlight[messageId] = { accepted: true, at: Date.now() };
      this.report({ type: 'message', messageId, fate: typed.inTurn ? 'queued' : 'accepted' });
    }
    this.signal(signal);
  }

  signal(signal: Signal): void {
    this.memory.observed = observe(this.memory.observed, signal);
    const state = stateOf(this.memory.observed);
    if (JSON.stringify(state) !== this.#reported) {
      this.#reported = JSON.stringify(state);
      this.report({ type: 'state', state });
    }
    this.changes.announce();
  }

  refresh(): void {
    // The status is read after the transcript and reported before it. Otherwise an instance that has just taken
    // a message from its queue would look idle with nothing to do.
    this.#readTranscript(() => this.#readStatus());
    this.changes.announce();
  }

  /** Gives up on messages that Claude Code has neither used nor kept. `isInBox` names one that still awaits Enter. */
  abandonDropped(isInBox: (messageId: string) => boolean): void {
    const { inFlight, observed, dropped } = this.memory;
    for (const [messageId, { accepted, at }] of Object.entries(inFlight)) {
      const quietMs = Date.now() - Math.max(at, observed.status?.at ?? 0);
      if (quietMs < PATIENCE_MS[accepted ? 'accepted' : 'typed'] || (!accepted && isInBox(messageId))) continue;
      const again = dropped.includes(messageId);
      this.memory.dropped = [...this.memory.dropped, messageId].slice(-REMEMBERED_MESSAGES);
      if (again) {
        const reason = `Claude Code dropped ${messageId} twice. A UserPromptSubmit hook may be blocking it.`;
        this.signal({ type: 'failure', limited: false, reason });
      }
      this.#conclude(messageId, again ? 'refused' : 'returned');
    }
  }

  close(): void {
    this.#stopWatchingStatus();
    this.#stopWatchingTranscript();
  }

  #readStatus(): void {
    const { memory } = this;
    if (this.activity === 'dead') return;
    memory.statusFile ??= findStatusFile(memory.home, memory.sessionId, memory.launchedAt);
    const session = memory.statusFile && readStatusFile(memory.statusFile);
    if (!session) return;
    // /clear starts a new session in the same process.
    if (session.sessionId !== memory.sessionId && memory.transcript) {
      this.#follow(join(dirname(memory.transcript.path), `${session.sessionId}.jsonl`));
    }
    memory.sessionId = session.sessionId;
    this.signal({ type: 'status', ...session });
  }

  #readTranscript(beforeReporting = () => {}): void {
    const { transcript } = this.memory;
    const found: string[] = [];
    for (const { entries, end } of transcript ? readTranscript(transcript.path, transcript.offset) : []) {
      found.push(...entries.filter(({ kind }) => kind === 'user').flatMap(({ text }) => messageIdsIn(text)));
      this.interruptions += entries.filter(isInterruption).length;
      if (transcript) transcript.offset = end;
    }
    beforeReporting();
    for (const messageId of found) {
      if (!(messageId in this.memory.inFlight)) continue;
      this.memory.consumed = [...this.memory.consumed, messageId].slice(-REMEMBERED_MESSAGES);
      this.#conclude(messageId, 'consumed');
    }
  }

  #follow(path: string): void {
    if (basename(path) === basename(this.memory.transcript?.path ?? '')) return;
    this.#readTranscript();
    this.memory.transcript = { path, offset: 0 };
    this.#watchTranscript();
  }

  #watchTranscript(): void {
    const path = this.memory.transcript?.path;
    if (!path) return;
    this.#stopWatchingTranscript();
    this.#stopWatchingTranscript = watchFolder(dirname(path), (name) => {
      if (!name || name === basename(path)) this.refresh();
    });
  }

  #conclude(messageId: string, fate: MessageFate): void {
    delete this.memory.inFlight[messageId];
    this.report({ type: 'message', messageId, fate });
  }
}
