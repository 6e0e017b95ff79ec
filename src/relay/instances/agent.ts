import { randomUUID } from 'node:crypto';
import { realpathSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { type ClaudeHome, forgetProjects, preAnswer } from '../../claude/config.ts';
import type { Hook } from '../../claude/hooks.ts';
import { claudeSwitches, prepareCommand } from '../../claude/launch.ts';
import { messageIdsIn } from '../../claude/prompt-text.ts';
import { hasConversation } from '../../claude/transcript.ts';
import type { Variables } from '../../claude/variables.ts';
import { waitAtMost } from '../../platform/async/deadline.ts';
import { Failure, messageOf } from '../../platform/failure.ts';
import { readIfPresent, writePrivateFile } from '../../platform/files/private-file.ts';
import { RecordFile } from '../../platform/files/record-file.ts';
import { launchScript } from '../../platform/files/shell.ts';
import { log } from '../../platform/log.ts';
import { identify } from '../../platform/processes/list.ts';
import { isSame, type ProcessId, type ProcessWith } from '../../platform/processes/process.ts';
import type { AgentEvent, Launch } from '../../protocol/relay.ts';
import { sessionName } from '../../protocol/vocabulary.ts';
import { Keyboard } from '../delivery/keyboard.ts';
import type { Journal } from '../journal.ts';
import { endProcesses } from '../processes/end.ts';
import type { Pane, TmuxServer } from '../tmux/server.ts';
import { type Exit, type Memory, Monitor } from './monitor.ts';
import { type Sources, TokenCounter } from './token-counter.ts';
import { Turns } from './turns.ts';
import { WorkNotes } from './work-notes.ts';

/** Kept in `agent.json`. A later relay must be able to read what an earlier one wrote. */
export interface AgentRecord {
  instanceId: string;
  token: string;
  /** In the environment of every process that the instance starts. */
  mark: string;
  pane?: string;
  /** The pane's own, which may have shed the mark. It is kept until all of the instance's processes have ended. */
  process?: ProcessId;
  projectFolders: string[];
  memory: Memory;
}

export const agentFile = (folder: string) => new RecordFile<AgentRecord>(folder, 'agent.json');

export interface AgentHost {
  folder: string;
  url: string;
  tmux: TmuxServer;
  journal: Journal;
}

const MARK_VARIABLE = 'TMUX_CLAUDE_MARK';
const SHOWN_SCREEN_CHARACTERS = 3000;
const SHOWN_ERROR_CHARACTERS = 1000;
/** How long a stop waits for what tidies up after it. That goes on by itself. */
const TIDYING_MS = { tmux: 500, files: 1500 };
const STOPPED: Exit = { reason: 'It was stopped.', expected: true };

/** One instance, as the relay sees it: its tmux session, its process and its conversation. */
export class Agent {
  readonly monitor: Monitor;
  readonly work: WorkNotes;
  /** It is being forgotten, and must not be launched again. */
  isLeaving = false;
  readonly #folder: string;
  readonly #tokenCounter: TokenCounter;
  readonly #turns = new Turns();
  #keyboard: Keyboard | undefined;
  #isUnsaved = false;
  #isForgotten = false;
  /** The session that tmux has been asked for, and has not confirmed yet. */
  #creating: Promise<Pane> | undefined;

  static recordFor({ instanceId, token }: Launch, home: ClaudeHome): AgentRecord {
    const memory: Memory = {
      home,
      sessionId: randomUUID(),
      launchedAt: Date.now(),
      observed: { news: 0 },
      inFlight: {},
      consumed: [],
      dropped: [],
    };
    return { instanceId, token, mark: randomUUID(), projectFolders: [], memory };
  }

  constructor(
    readonly record: AgentRecord,
    private readonly host: AgentHost,
  ) {
    this.#folder = join(host.folder, 'instances', record.instanceId);
    const report = (event: AgentEvent) => host.journal.add(record.instanceId, event);
    this.work = new WorkNotes(report);
    this.monitor = new Monitor(record.memory, (event) => {
      report(event);
      this.#rememberSoon();
    });
    const countsFile = new RecordFile<Sources>(this.#folder, 'meter.json');
    this.#tokenCounter = new TokenCounter(countsFile, record.memory.launchedAt, report);
    this.monitor.changes.listen(() => void this.#tokenCounter.count(record.memory.transcript?.path));
  }

  /** Starts Claude Code, in its earlier conversation if it has one, and resolves when it takes input. */
  launch(launch: Launch, getVariables: () => Promise<Variables>, signal: AbortSignal): Promise<void> {
    return this.#turns.take(async (preempted) => {
      const { record, monitor, host } = this;
      const { memory } = record;
      const variables = await getVariables();
      if (record.pane || memory.observed.status || memory.observed.exit) await this.#end(STOPPED);
      await host.tmux.killSession(sessionName(record.instanceId));
      record.projectFolders = [launch.cwd, ...launch.projectFolders].map((folder) => realpathSync(folder));
      await preAnswer(memory.home, record.projectFolders);
      preempted.throwIfAborted();

      monitor.refresh();
      const resume = memory.transcript !== undefined && hasConversation(memory.transcript.path);
      if (memory.transcript && !resume) {
        // Killed before its first prompt was written. Claude Code can neither resume that file nor start over it.
        rmSync(memory.transcript.path, { force: true });
        memory.transcript.offset = 0;
      }
      const place = { folder: this.#folder, messageFolder: this.#messageFolder, relayUrl: host.url };
      const argv = prepareCommand(launch, { ...place, sessionId: memory.sessionId, resume });
      const { ANTHROPIC_API_KEY: _givenByFile, ...passed } = variables;
      const own = { ...claudeSwitches, [MARK_VARIABLE]: record.mark };
      writePrivateFile(this.#script, launchScript(argv, launch.cwd, { ...passed, ...own }, this.#errorFile));
      record.token = launch.token;

      monitor.launched(launch.stallSeconds);
      await this.#createSession(preempted).catch(async (error) => {
        // A tmux that is only late may still make it.
        if (!preempted.aborted) await this.#end({ reason: messageOf(error), expected: false });
        throw error;
      });
      await this.#awaitReady(launch.timeoutMs, signal, preempted);
    });
  }

  /** Ends its processes now, whatever else is being done to it, and resolves when they are gone. */
  halt(): Promise<void> {
    const cause = `${this.record.instanceId} was stopped meanwhile.`;
    const reason = new Failure('cancelled', cause, 'Try again once it runs.');
    return this.#turns.preempt(reason, () => this.#end(STOPPED).then(() => this.#tidyUp()));
  }

  /** Like `halt`, but the hub takes it for a crash, and so resumes it. */
  async crash(why: Failure): Promise<void> {
    if (this.record.pane) await this.#turns.preempt(why, () => this.#end({ reason: why.message, expected: false }));
  }

  async forget(): Promise<void> {
    const { record, host } = this;
    this.isLeaving = true;
    await this.halt().catch((error) => {
      this.isLeaving = false;
      throw error;
    });
    this.#isForgotten = true;
    this.monitor.close();
    rmSync(this.#folder, { recursive: true, force: true });
    const ours = record.projectFolders.filter((folder) => folder.startsWith(realpathSync(host.folder)));
    const tidied = forgetProjects(record.memory.home, ours).catch((error) => log('Cannot tidy .claude.json', error));
    await waitAtMost(TIDYING_MS.files, tidied);
  }

  /** Runs `job` when nobody else is typing into this instance, unless its caller has given up by then. */
  type<T>(job: (keyboard: Keyboard) => Promise<T>, signal: AbortSignal): Promise<T> {
    return this.#turns.take(() => {
      signal.throwIfAborted();
      return job(this.#ownKeyboard());
    });
  }

  async hook(hook: Hook): Promise<void> {
    this.monitor.hook(hook);
    // Claude Code opens the question only once this hook is answered, by when no message is on its way in.
    if (hook.signal.type === 'questionAhead') await this.#turns.take(async () => {}).catch(() => {});
    // Likewise the turn ends only then. A message that came just after would pass those in the queue.
    if (hook.signal.type === 'stop' || hook.signal.type === 'failure') await this.monitor.typingOver();
  }

  requirePane(): string {
    const { pane, instanceId, memory } = this.record;
    if (pane) return pane;
    const cause = `${instanceId} is not running. ${memory.observed.exit ?? ''}`.trim();
    throw new Failure('wrong_state', cause, 'Bring it back with `restart`.');
  }

  async screen(scrollback: number): Promise<string> {
    return this.record.pane ? this.host.tmux.text(this.record.pane, scrollback) : '';
  }

  /** Learns from tmux whether the process has ended. */
  checkPane(panes: Pane[]): void {
    if (!this.record.pane) return;
    const pane = this.#paneAmong(panes);
    if (!pane) this.record.pane = undefined;
    else if (!pane.ending) this.record.process ??= identify(pane.pid);
    const reason = pane
      ? pane.ending && `Claude Code ${pane.ending}. ${this.#lastErrors()}`.trim()
      : 'Its tmux session is gone.';
    const deliberate = pane?.ending === 'exited with code 0';
    if (reason) this.monitor.exited({ reason, expected: false, deliberate });
  }

  /** For when tmux is slow to say whether the process has ended. */
  checkProcesses(all: ProcessWith<'environment'>[]): void {
    if (!this.record.pane || all.some((each) => this.#owns(each))) return;
    this.monitor.exited({ reason: `Claude Code has ended. ${this.#lastErrors()}`.trim(), expected: false });
  }

  /** An earlier relay may have died between making the session and noting its pane, or in the middle of a halt. */
  adopt(): this {
    const { pane, process, memory, instanceId } = this.record;
    if (pane) return this;
    const exit = { reason: 'Its start was cut short.', expected: false };
    if (!process && memory.observed.exit) this.monitor.exited(exit);
    else this.#turns.take(() => this.#end(exit)).catch((error) => log(`Ending ${instanceId}`, error));
    return this;
  }

  /** Catches up on whatever no event announced. */
  async sweep(): Promise<void> {
    const { monitor } = this;
    monitor.refresh();
    const isAtRest = () => ['idle', 'failed', 'limited'].includes(monitor.activity);
    if (!isAtRest() || Object.keys(monitor.memory.inFlight).length === 0) return;
    const inBox = messageIdsIn((await this.#ownKeyboard().box()) ?? '');
    if (isAtRest()) monitor.abandonDropped((messageId) => inBox.includes(messageId));
  }

  async #createSession(preempted: AbortSignal): Promise<void> {
    const { record, host } = this;
    const argv = ['env', '-i', this.#marker, '/bin/sh', this.#script];
    this.#creating = host.tmux.createSession(sessionName(record.instanceId), argv);
    const pane = await this.#creating.finally(() => {
      this.#creating = undefined;
    });
    record.process = identify(pane.pid);
    preempted.throwIfAborted();
    record.pane = pane.id;
    this.#remember();
    this.checkPane(await host.tmux.panes());
  }

  async #awaitReady(timeoutMs: number, signal: AbortSignal, preempted: AbortSignal): Promise<void> {
    const { monitor } = this;
    await monitor.changes.until(() => monitor.activity !== 'starting', { timeoutMs, signal });
    preempted.throwIfAborted();
    if (monitor.activity !== 'starting' && monitor.activity !== 'dead') return;

    const cause = monitor.memory.observed.exit ?? `Claude Code was not ready after ${timeoutMs / 1000} s.`;
    const shown = await this.screen(50).catch(messageOf);
    const screen = shown.replace(/\n{3,}/g, '\n\n').slice(-SHOWN_SCREEN_CHARACTERS);
    await this.#end(STOPPED);
    await this.#tidyUp();
    const next = 'Fix what the screen shows and try again.';
    throw new Failure('startup_failed', `${cause} The screen of ${this.record.instanceId}:\n${screen}`, next);
  }

  /** Needs nothing of tmux. */
  async #end(exit: Exit): Promise<void> {
    const { record } = this;
    const end = () => endProcesses((each) => this.#owns(each), record.process);
    // A session that tmux makes late finds no script to run. One that is being made now can slip past a first look.
    const late = this.#creating && waitAtMost(TIDYING_MS.tmux, this.#creating).then(end, end);
    record.pane = undefined;
    this.#keyboard?.close();
    this.#keyboard = undefined;
    try {
      rmSync(this.#script, { force: true });
      // Before the signal, since a process that is ending no longer shows whether it was in a turn.
      this.monitor.exited(exit);
    } finally {
      await Promise.all([end(), late]);
    }
    record.process = undefined;
    this.#rememberSoon();
    this.monitor.refresh();
  }

  async #tidyUp(): Promise<void> {
    const { instanceId, memory } = this.record;
    const closed = this.host.tmux
      .killSession(sessionName(instanceId))
      .catch((error) => log(`Closing ${instanceId}`, error));
    const counted = this.#tokenCounter.count(memory.transcript?.path);
    await Promise.all([waitAtMost(TIDYING_MS.tmux, closed), waitAtMost(TIDYING_MS.files, counted)]);
  }

  /** One that has detached itself has no other tie to the instance than its mark. */
  #owns(candidate: ProcessWith<'environment'>): boolean {
    return isSame(candidate, this.record.process) || candidate.has(this.#marker);
  }

  get #marker(): string {
    return `${MARK_VARIABLE}=${this.record.mark}`;
  }

  get #script(): string {
    return join(this.#folder, 'launch.sh');
  }

  #paneAmong(panes: Pane[]): Pane | undefined {
    // A new tmux server gives out the same pane ids again.
    const { pane, instanceId } = this.record;
    return panes.find(({ id, session }) => session === sessionName(instanceId) && id === pane);
  }

  #ownKeyboard(): Keyboard {
    const pane = this.requirePane();
    const places = { folder: this.#folder, messageFolder: this.#messageFolder };
    const remember = () => this.#remember();
    this.#keyboard ??= new Keyboard({ ...places, tmux: this.host.tmux, pane, monitor: this.monitor, remember });
    return this.#keyboard;
  }

  /** In a file, because tmux can lose the last output of a program that exits at once. */
  get #errorFile(): string {
    return join(this.#folder, 'stderr.log');
  }

  #lastErrors(): string {
    return stripVTControlCharacters(readIfPresent(this.#errorFile) ?? '')
      .trim()
      .slice(-SHOWN_ERROR_CHARACTERS);
  }

  get #messageFolder(): string {
    return join(this.#folder, 'messages');
  }

  /** Once for all the events of one step, after they are on their way to the hub and before anything else is heard. */
  #rememberSoon(): void {
    const save = () => {
      try {
        if (this.#isUnsaved) this.#remember();
      } catch (error) {
        log(`Cannot save ${this.record.instanceId}`, error);
      }
    };
    this.#isUnsaved = true;
    // A tick that a microtask asks for runs when no microtask is left.
    queueMicrotask(() => process.nextTick(save));
  }

  #remember(): void {
    this.#isUnsaved = false;
    if (!this.#isForgotten) agentFile(this.#folder).write(this.record);
  }
}
