import { holdRunIfStoppedSince } from '../../hierarchy/lifecycle/wanted.ts';
import { waitAtMost } from '../../platform/async/deadline.ts';
import { KeyedMutex } from '../../platform/async/keyed-mutex.ts';
import { retry } from '../../platform/async/retry.ts';
import { digestOf } from '../../platform/digest.ts';
import { cancelled, Failure } from '../../platform/failure.ts';
import { log } from '../../platform/log.ts';
import type { Origin } from '../../protocol/calls.ts';
import type { WorkflowRunRecord } from '../../state/store/workflow-records.ts';
import type { ResumeChoice } from './engine/reopen.ts';
import type { CallOperation, Run } from './engine/run.ts';
import type { Prepared } from './prepare.ts';
import { type RunSecrets, recordRunEvent, runNamed, secretsFile, whyNotResumable } from './records.ts';

const MAX_RUNNING = 50;

/** The hub's runs of workflows. The engine is loaded only once there is one. */
export class Workflows {
  readonly #driven = new Map<string, { cancellation: AbortController; ended: Promise<void> }>();
  readonly #closing = new AbortController();
  readonly #mutex = new KeyedMutex();

  constructor(
    private readonly services: Run['services'],
    private readonly call: CallOperation,
  ) {}

  /** Goes on with the runs that an earlier hub left, and drops the secrets of those that cannot go on. */
  open(): void {
    const { state, home } = this.services;
    for (const record of state.all('workflowRuns')) {
      if (record.status === 'running') this.#drive(record.runId);
      else if (whyNotResumable({ state }, record)) secretsFile(home, record.runId).remove();
    }
  }

  /** Lets the steps that cannot be repeated finish, and starts no others. */
  async close(timeoutMs: number): Promise<void> {
    this.#closing.abort();
    const all = Promise.all([...this.#driven.values()].map(({ ended }) => ended));
    await waitAtMost(timeoutMs, all);
  }

  /** One request has one run, however often it is made. */
  idFor(requestKey: string): string {
    return `wf_${digestOf(`${this.services.state.storeId} ${requestKey}`, 8)}`;
  }

  async start(
    facts: Pick<WorkflowRunRecord, 'runId' | 'file' | 'workDir' | 'keep'>,
    { workflow, options, stages, source }: Prepared,
    secrets: RunSecrets,
    stopSeen: string | undefined,
  ): Promise<void> {
    const { state, home, roster } = this.services;
    const { runId } = facts;
    if (state.get('workflowRuns', runId)) return;
    if (this.#driven.size >= MAX_RUNNING)
      throw new Failure('limit_reached', `${MAX_RUNNING} workflows are running.`, 'Wait for one, or cancel it.');
    const bound = options.bound === undefined ? undefined : roster.get(options.bound);
    const { cleanup_instances: cleansUp } = workflow.settings;
    const record: WorkflowRunRecord = {
      ...facts,
      ...(bound && { environment: options.environment, branch: bound.place?.branch ?? undefined }),
      name: workflow.name,
      status: 'running',
      steps: 0,
      logged: 0,
      roots: [],
      files: [],
      workDir: bound ? roster.hierarchyOf(bound).workDir : facts.workDir,
      keep: facts.keep ?? (cleansUp === undefined ? undefined : !cleansUp),
      stages: stages.map(({ id, name }) => ({ id, name, status: 'pending' })),
      started: new Date().toISOString(),
    };
    secretsFile(home, runId).write(secrets);
    await state.change((draft) => {
      draft.put('workflowRuns', runId, record);
      for (const [name, value] of Object.entries({ source, terms: options, wakes: true }))
        draft.put('workflowJournal', `${runId} /${name}`, value);
      recordRunEvent(draft, record, 'started');
      holdRunIfStoppedSince(draft, runId, stopSeen);
    });
    this.#drive(runId);
  }

  resume(runId: string, origin: Origin, choice: ResumeChoice | undefined): Promise<void> {
    return this.#mutex.run(runId, async () => {
      const { reopen } = await import('./engine/reopen.ts');
      await this.#awaitDriver(runId);
      await reopen(this.services, runId, origin, choice);
      this.#drive(runId);
    });
  }

  /** Also takes down what a run that has failed has left up. */
  cancel(runId: string): Promise<void> {
    const { state } = this.services;
    return this.#mutex.run(runId, async () => {
      if (runNamed(state, runId).ending) await this.#driven.get(runId)?.ended;
      await this.#awaitDriver(runId);
      const { status } = runNamed(state, runId);
      if (status === 'cancelled') return;
      if (status === 'completed')
        throw new Failure('wrong_state', `${runId} has completed.`, 'There is nothing to do.');
      await state.change((draft) => {
        const record = runNamed(state, runId);
        draft.put('workflowRuns', runId, { ...record, status: 'running', ending: { status: 'cancelled' } });
      });
      this.#driven.get(runId)?.cancellation.abort(cancelled());
      await this.#drive(runId);
    });
  }

  /** A run's status is stored a moment before its driver is through. */
  async #awaitDriver(runId: string): Promise<void> {
    if (runNamed(this.services.state, runId).status !== 'running') await this.#driven.get(runId)?.ended;
  }

  #drive(runId: string): Promise<void> {
    const { services, call } = this;
    const known = this.#driven.get(runId);
    if (known) return known.ended;
    const [cancellation, closing] = [new AbortController(), this.#closing.signal];
    const persist = async () => {
      const { drive } = await import('./engine/drive.ts');
      const isOpen = () => !closing.aborted && services.state.get('workflowRuns', runId)?.status === 'running';
      const driveOn = async () => {
        while (isOpen()) await drive(runId, { services, call, closing, cancellation: cancellation.signal });
      };
      const onFailure = (error: unknown) => log(`${runId} is held up`, error);
      await retry(driveOn, { signal: closing, onFailure }).catch(() => {});
    };
    const ended = persist().finally(() => this.#driven.delete(runId));
    this.#driven.set(runId, { cancellation, ended });
    return ended;
  }
}
