import { setImmediate } from 'node:timers/promises';
import { toFailure } from '../../../platform/failure.ts';
import { shorten } from '../../../platform/shorten.ts';
import type { LogLine } from '../../../protocol/workflow.ts';
import type { Draft, State } from '../../../state/store/state.ts';
import type { WorkflowRunRecord } from '../../../state/store/workflow-records.ts';
import { LOG_LINES_KEPT, rowsOf } from '../records.ts';
import { type ChangeTracker, Frame } from './frame.ts';
import type { Redactor } from './redactor.ts';
import { Halt } from './step-endings.ts';

const MAX_LINE_CHARACTERS = 4000;
/** Steps with no effect outside the run are stored in batches. */
const BATCH = { steps: 200, ms: 50 };

/** A run's state in memory, and the way to the store. Whenever it is stored, it is a state that the run was in. */
export class Journal {
  readonly root: Frame;
  readonly #tracker: ChangeTracker = { changed: new Map(), size: 0 };
  #lines: Omit<LogLine, 'sequence'>[] = [];
  #fields: Partial<WorkflowRunRecord> = {};
  /** Those on their way to the store, where they cannot be read yet. Parallel steps go on meanwhile. */
  #inFlight: Partial<WorkflowRunRecord> = {};
  #batch = { steps: 0, since: performance.now() };
  #broken: Halt | undefined;

  constructor(
    private readonly state: State,
    readonly runId: string,
    private readonly redactor: Redactor,
  ) {
    this.root = new Frame(this.#tracker);
    for (const key of rowsOf(state, 'workflowJournal', runId))
      this.root.restore(key.slice(runId.length + 1), redactor.reveal(state.get('workflowJournal', key)));
    this.#tracker.changed.clear();
  }

  get record(): WorkflowRunRecord {
    return { ...(this.state.get('workflowRuns', this.runId) as WorkflowRunRecord), ...this.#inFlight, ...this.#fields };
  }

  note(fields: Partial<WorkflowRunRecord>): void {
    this.#fields = { ...this.#fields, ...fields };
  }

  log(level: LogLine['level'], text: string): void {
    this.#lines.push({ level, at: new Date().toISOString(), text: this.forDisplay(text) });
  }

  /** Stores the line at once, for something that a person may be waiting on. */
  logNow(level: LogLine['level'], text: string): void {
    this.log(level, text);
    // The next step finds the journal broken.
    this.store().catch(() => {});
  }

  forDisplay(text: string, characters = MAX_LINE_CHARACTERS): string {
    return shorten(this.mask(text), characters);
  }

  /** Must come before a text is cut, since a part of a secret is not recognised. */
  mask(text: string): string {
    return this.redactor.mask(text);
  }

  /** Between two steps: stores now and then, and lets the hub see to other things. */
  async storeIfDue(): Promise<void> {
    if (++this.#batch.steps < BATCH.steps && performance.now() - this.#batch.since < BATCH.ms) return;
    await this.store();
    await setImmediate();
  }

  async store(alongside?: (draft: Draft) => void): Promise<void> {
    let written: Partial<WorkflowRunRecord> | undefined;
    const write = (draft: Draft) => {
      if (this.#broken) throw this.#broken;
      this.#write(draft);
      written = this.#inFlight;
      alongside?.(draft);
    };
    await this.state.change(write).catch((error) => {
      this.#broken ??= new Halt(toFailure(error).message);
      throw this.#broken;
    });
    if (this.#inFlight === written) this.#inFlight = {};
    this.#batch = { steps: 0, since: performance.now() };
  }

  #write(draft: Draft): void {
    const { runId, record } = this;
    for (const [name, value] of this.#tracker.changed) {
      const key = `${runId} ${name}`;
      if (value !== undefined) draft.put('workflowJournal', key, this.redactor.hide(value));
      else if (draft.get('workflowJournal', key) !== undefined) draft.remove('workflowJournal', key);
    }
    let { logged } = record;
    for (const line of this.#lines) {
      draft.put('workflowLog', `${runId} ${++logged}`, { sequence: logged, ...line });
      if (logged > LOG_LINES_KEPT) draft.remove('workflowLog', `${runId} ${logged - LOG_LINES_KEPT}`);
    }
    if (this.#lines.length > 0 || Object.keys(this.#fields).length > 0)
      draft.put('workflowRuns', runId, { ...record, logged });
    this.#tracker.changed.clear();
    [this.#lines, this.#inFlight, this.#fields] = [[], this.#fields, {}];
  }
}
