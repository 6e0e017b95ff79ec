import { randomUUID } from 'node:crypto';
import { realpathSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { claudeHome, forgetProjects, preAnswer } from '../../claude/config.ts';
import type { Hook } from '../../claude/hooks.ts';
import { claudeSwitches, prepareCommand } from '../../claude/launch.ts';
import { messageIdsIn } from '../../claude/prompt-text.ts';
import { hasConversation } from '../../claude/transcript.ts';
import type { Variables } from '../../claude/variables.ts';
import { KeyedMutex } from '../../platform/async/keyed-mutex.ts';
import { Failure } from '../../platform/failure.ts';
import { readIfPresent, writePrivateFile } from '../../platform/files/private-file.ts';
import { RecordFile } from '../../platform/files/record-file.ts';
import { launchScript } from '../../platform/files/shell.ts';
import { log } from '../../platform/log.ts';
import type { AgentEvent, Launch } from '../../protocol/relay.ts';
import { sessionName } from '../../protocol/vocabulary.ts';
import { Keyboard } from '../delivery/keyboard.ts';
import type { Journal } from '../journal.ts';
import type { Pane, TmuxServer } from '../tmux/server.ts';
import { type Memory, Monitor } from './monitor.ts';
import { endProcesses } from './processes.ts';
import { type Sources, TokenCounter } from './token-counter.ts';
import { WorkNotes } from './work-notes.ts';

/** Kept in `agent.json`. A later relay must be able to read what an earlier one wrote. */
export interface AgentRecord {
  instanceId: string;
  token: string;
  /** In the environment of every process that the instance starts. */
  mark: string;
  pane?: string;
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

/** One instance, as the relay sees it: its tmux session, its process and its conversation. */
export class Agent {
  readonly monitor: Monitor;
  readonly work: WorkNotes;
  readonly #folder: string;
  readonly #tokenCounter: TokenCounter;
  readonly #turns = new KeyedMutex();
  #keyboard: Keyboard | undefined;
  #isUnsaved = false;

  static recordFor({ instanceId, token }: Launch, variables: Variables): AgentRecord {
    const memory: Memory = {
      home: claudeHome(variables),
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
  launch(launch: Launch, variables: Variables, signal: AbortSignal): Promise<void> {
    return this.#inTurn(async () => {
      await this.#halt();
      const { record, monitor, host } = this;
      const { memory } = record;
      monitor.refresh();
      const resume = memory.transcript !== undefined && hasConversation(memory.transcript.path);
      if (memory.transcript && !resume) {
        // Killed before its first prompt was written. Claude Code can neither resume that file nor start over it.
        rmSync(memory.transcript.path, { force: true });
        memory.transcript.offset = 0;
      }
      const place = { folder: this.#folder, messageFolder: this.#messageFolder, relayUrl: host.url };
      const argv = prepareCommand(launch, { ...place, sessionId: memory.sessionId, resume });
      const script = join(this.#folder, 'launch.sh');
      const { ANTHROPIC_API_KEY: _givenByFile, ...passed } = variables;
      const own = { ...claudeSwitches, [MARK_VARIABLE]: record.mark };
      writePrivateFile(script, launchScript(argv, launch.cwd, { ...passed, ...own }, this.#errorFile));
      record.token = launch.token;
      record.projectFolders = [launch.cwd, ...launch.projectFolders].map((folder) => realpathSync(folder));
      await preAnswer(memory.home, record.projectFolders);

      monitor.launched(launch.stallSeconds);
      record.pane = await host.tmux.createSession(sessionName(record.instanceId), ['env', '-i', '/bin/sh', script]);
      this.#remember();
      this.checkPane(await host.tmux.panes());
      await this.#awaitReady(launch.timeoutMs, signal);
    });
  }

  halt(): Promise<void> {
    return this.#inTurn(() => this.#halt());
  }

  forget(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#halt();
      this.monitor.close();
      const ours = this.record.projectFolders.filter((folder) => folder.startsWith(realpathSync(this.host.folder)));
      await forgetProjects(this.record.memory.home, ours).catch((error) => log('Cannot tidy .claude.json', error));
      this.#isUnsaved = false;
      rmSync(this.#folder, { recursive: true, force: true });
    });
  }

  /** Runs `job` when nobody else is typing into this instance. */
  type<T>(job: (keyboard: Keyboard) => Promise<T>): Promise<T> {
    return this.#inTurn(() => job(this.#ownKeyboard()));
  }

  async hook(hook: Hook): Promise<void> {
    this.monitor.hook(hook);
    // Claude Code opens the question only once this hook is answered, by when no message is on its way in.
    if (hook.signal.type === 'questionAhead') await this.#inTurn(async () => {});
    // Likewise the turn ends only then. A message that came just after would pass those in the queue.
    if (hook.signal.type === 'stop' || hook.signal.type === 'failure') await this.monitor.typingOver();
  }

  requirePane(): string {
    const { pane, instanceId } = this.record;
    if (pane) return pane;
    throw new Failure('wrong_state', `${instanceId} is not running.`, 'Bring it back with `restart`.');
  }

  async screen(scrollback: number): Promise<string> {
    return this.record.pane ? this.host.tmux.text(this.record.pane, scrollback) : '';
  }

  /** Learns from tmux whether the process has ended. */
  checkPane(panes: Pane[]): void {
    if (!this.record.pane) return;
    const pane = this.#paneAmong(panes);
    if (!pane) this.record.pane = undefined;
    const reason = pane
      ? pane.ending && `Claude Code ${pane.ending}. ${this.#lastErrors()}`.trim()
      : 'Its tmux session is gone.';
    const deliberate = pane?.ending === 'exited with code 0';
    if (reason) this.monitor.exited({ reason, expected: false, deliberate });
  }

  /** An earlier relay may have died between making the session and noting its pane. */
  adopt(): this {
    if (!this.record.pane) this.monitor.exited({ reason: 'Its start was cut short.', expected: false });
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

  async #awaitReady(timeoutMs: number, signal: AbortSignal): Promise<void> {
    const { monitor } = this;
    await monitor.changes.until(() => monitor.activity !== 'starting', { timeoutMs, signal });
    if (monitor.activity !== 'starting' && monitor.activity !== 'dead') return;

    const cause = monitor.memory.observed.exit ?? `Claude Code was not ready after ${timeoutMs / 1000} s.`;
    const screen = (await this.screen(50)).replace(/\n{3,}/g, '\n\n').slice(-SHOWN_SCREEN_CHARACTERS);
    await this.#halt();
    const next = 'Fix what the screen shows and try again.';
    throw new Failure('startup_failed', `${cause} The screen of ${this.record.instanceId}:\n${screen}`, next);
  }

  async #halt(): Promise<void> {
    const { record, host } = this;
    const pane = this.#paneAmong(await host.tmux.panes());
    const hasRun = pane !== undefined || record.memory.observed.status !== undefined;
    record.pane = undefined;
    this.#keyboard = undefined;
    if (!hasRun) return;
    this.monitor.exited({ reason: 'It was stopped.', expected: true });
    await endProcesses(pane?.ending ? undefined : pane?.pid, `${MARK_VARIABLE}=${record.mark}`);
    await host.tmux.killSession(sessionName(record.instanceId));
    this.monitor.refresh();
    await this.#tokenCounter.count(record.memory.transcript?.path);
  }

  #paneAmong(panes: Pane[]): Pane | undefined {
    // A new tmux server gives out the same pane ids again.
    const { pane, instanceId } = this.record;
    return panes.find(({ id, session }) => session === sessionName(instanceId) && (pane === undefined || id === pane));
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
    agentFile(this.#folder).write(this.record);
  }

  #inTurn<T>(job: () => Promise<T>): Promise<T> {
    return this.#turns.run('', job);
  }
}
