import { existsSync, readdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Failure } from '../../platform/failure.ts';
import { readObjectIfPresent, writePrivateFile } from '../../platform/files/private-file.ts';
import type { JsonObject } from '../../platform/json.ts';
import type { Origin } from '../../protocol/calls.ts';
import type { Home } from '../../state/settings/home.ts';
import type { Firing } from './firing.ts';

/** All that it takes to start a workflow as the client would have. */
export interface ScheduledRunRequest {
  /** The arguments of `workflow_run`. */
  input: JsonObject;
  origin: Origin;
}

/** An order holds credentials, so it rests in a file of mode 0600 and never in the store. */
export class ScheduledRuns {
  readonly #folder: string;

  constructor(home: Home) {
    this.#folder = join(home.state, 'schedules');
  }

  keep(scheduleId: string, order: ScheduledRunRequest): void {
    writePrivateFile(this.#file(scheduleId), JSON.stringify(order));
  }

  forget(scheduleId: string): void {
    rmSync(this.#file(scheduleId), { force: true });
  }

  scheduleIds(): string[] {
    return existsSync(this.#folder) ? readdirSync(this.#folder).map((name) => basename(name, '.json')) : [];
  }

  carryOut(firing: Firing): Promise<void> {
    return firing.once('workflow', 'workflow', async () => {
      const earlier = firing.previous('workflow')?.runId;
      const running = earlier ? (await firing.calls.runningWorkflows()).runs : [];
      if (running.some(({ runId }) => runId === earlier))
        return { outcome: 'skipped', runId: earlier, reason: 'The run before is still going.' };
      const { input, origin } = this.#read(firing.schedule.id);
      const { runId } = await firing.calls.runWorkflow(input, { origin, requestId: firing.requestId('workflow') });
      return { outcome: 'started', runId: runId ?? undefined };
    });
  }

  #read(scheduleId: string): ScheduledRunRequest {
    const order = readObjectIfPresent(this.#file(scheduleId)) as ScheduledRunRequest | undefined;
    if (order) return order;
    throw new Failure('missing_credential', `${this.#file(scheduleId)} is gone.`, 'Schedule the workflow again.');
  }

  #file(scheduleId: string): string {
    return join(this.#folder, `${scheduleId}.json`);
  }
}
