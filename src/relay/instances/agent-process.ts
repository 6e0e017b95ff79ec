import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { claudeSwitches } from '../../claude/launch.ts';
import type { Variables } from '../../claude/variables.ts';
import { waitAtMost } from '../../platform/async/deadline.ts';
import { readIfPresent, writePrivateFile } from '../../platform/files/private-file.ts';
import { launchScript } from '../../platform/files/shell.ts';
import { log } from '../../platform/log.ts';
import { identify } from '../../platform/processes/list.ts';
import { isSame, type ProcessWith } from '../../platform/processes/process.ts';
import { sessionName } from '../../protocol/vocabulary.ts';
import { endProcesses } from '../processes/end.ts';
import type { Pane, TmuxServer } from '../tmux/server.ts';
import type { AgentRecord, RecordSaver } from './agent-record.ts';
import type { Exit, Monitor } from './monitor.ts';

const MARK_VARIABLE = 'TMUX_CLAUDE_MARK';
const SHOWN_ERROR_CHARACTERS = 1000;
/** How long a stop waits for what it has asked of tmux. That goes on by itself. */
const LATE_TMUX_MS = 500;

/** Starts one instance's Claude Code in a tmux session, notices when it has ended, and ends it with all it started. */
export class AgentProcess {
  /** The session that tmux has been asked for, and has not confirmed yet. */
  #creating: Promise<Pane> | undefined;

  constructor(
    private readonly record: AgentRecord,
    private readonly folder: string,
    private readonly tmux: TmuxServer,
    private readonly monitor: Monitor,
    private readonly saver: RecordSaver,
  ) {}

  /** Writes the script that `start` runs. */
  prepare(argv: string[], cwd: string, variables: Variables): void {
    const { ANTHROPIC_API_KEY: _givenByFile, ...passed } = variables;
    const own = { ...claudeSwitches, [MARK_VARIABLE]: this.record.mark };
    writePrivateFile(this.#script, launchScript(argv, cwd, { ...passed, ...own }, this.#errorFile));
  }

  async start(preempted: AbortSignal): Promise<void> {
    const { record, tmux } = this;
    const argv = ['env', '-i', this.#marker, '/bin/sh', this.#script];
    this.#creating = tmux.createSession(sessionName(record.instanceId), argv);
    const pane = await this.#creating.finally(() => {
      this.#creating = undefined;
    });
    record.process = identify(pane.pid);
    preempted.throwIfAborted();
    record.pane = pane.id;
    this.saver.save();
    this.checkPane(await tmux.panes());
  }

  /** Needs nothing of tmux. */
  async end(exit: Exit): Promise<void> {
    const { record } = this;
    const end = () => endProcesses((each) => this.#owns(each), record.process);
    // A session that tmux makes late finds no script to run. One that is being made now can slip past a first look.
    const late = this.#creating && waitAtMost(LATE_TMUX_MS, this.#creating).then(end, end);
    record.pane = undefined;
    try {
      rmSync(this.#script, { force: true });
      // Before the signal, since a process that is ending no longer shows whether it was in a turn.
      this.monitor.exited(exit);
    } finally {
      await Promise.all([end(), late]);
    }
    record.process = undefined;
    this.saver.saveSoon();
    this.monitor.refresh();
  }

  /** Waits for tmux only briefly. */
  async closeSession(): Promise<void> {
    const { instanceId } = this.record;
    const closed = this.tmux.killSession(sessionName(instanceId)).catch((error) => log(`Closing ${instanceId}`, error));
    await waitAtMost(LATE_TMUX_MS, closed);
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

  /** One that has detached itself has no other tie to the instance than its mark. */
  #owns(candidate: ProcessWith<'environment'>): boolean {
    return isSame(candidate, this.record.process) || candidate.has(this.#marker);
  }

  get #marker(): string {
    return `${MARK_VARIABLE}=${this.record.mark}`;
  }

  get #script(): string {
    return join(this.folder, 'launch.sh');
  }

  #paneAmong(panes: Pane[]): Pane | undefined {
    // A new tmux server gives out the same pane ids again.
    const { pane, instanceId } = this.record;
    return panes.find(({ id, session }) => session === sessionName(instanceId) && id === pane);
  }

  /** In a file, because tmux can lose the last output of a program that exits at once. */
  get #errorFile(): string {
    return join(this.folder, 'stderr.log');
  }

  #lastErrors(): string {
    return stripVTControlCharacters(readIfPresent(this.#errorFile) ?? '')
      .trim()
      .slice(-SHOWN_ERROR_CHARACTERS);
  }
}
