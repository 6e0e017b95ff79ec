import { standingEmergencyStop } from '../../hierarchy/lifecycle/wanted.ts';
import type { Delivery } from '../../hierarchy/messages/message-queue.ts';
import { type FailureCode, toFailure } from '../../platform/failure.ts';
import type { JsonObject } from '../../platform/json.ts';
import type { Origin } from '../../protocol/calls.ts';
import type { FiringResult } from '../../protocol/schedule.ts';
import type { ScheduleRecord } from '../../state/store/schedule-records.ts';
import type { State } from '../../state/store/state.ts';

/** The operations that schedules call, as the operator. A repeat with the same `requestId` has no second effect. */
export interface ScheduleCalls {
  list(): Promise<{ instances: { instanceId: string; environment: string; unattended?: boolean }[] }>;
  send(
    input: { instanceId: string; text: string },
    options: { requestId: string },
  ): Promise<Delivery & { messageId: string }>;
  runningWorkflows(): Promise<{ runs: { runId: string }[] }>;
  runWorkflow(input: JsonObject, options: { requestId: string; origin: Origin }): Promise<{ runId: string | null }>;
}

/** These say nothing of the target. The firing stays open, and the next hub finishes it. */
const HUB_LEAVING: FailureCode[] = ['hub_unavailable', 'hub_restarting'];

/** One firing of one schedule. What it has done is stored as it goes. */
export class Firing {
  constructor(
    readonly state: State,
    readonly calls: ScheduleCalls,
    readonly schedule: ScheduleRecord,
  ) {}

  /** The same for every hub that works on this firing. */
  requestId(target: string): string {
    return `${this.schedule.id} ${this.schedule.at} ${target}`;
  }

  /** What became of the target the time before. */
  previous(target: string): FiringResult | undefined {
    return this.schedule.lastFiring?.results.find((result) => result.target === target);
  }

  /** Does `work` and stores its result, unless an earlier hub has or the schedule was cancelled. */
  async once(key: string, target: string, work: () => Promise<Omit<FiringResult, 'target'>>): Promise<void> {
    await this.state.changes.until(() => !standingEmergencyStop(this.state));
    const { status, reached } = this.state.get('schedules', this.schedule.id) ?? {};
    if (status !== 'firing' || reached?.[key]) return;
    const result = await work().catch((error) => {
      const { code, advice } = toFailure(error);
      if (HUB_LEAVING.includes(code)) throw error;
      return { outcome: 'failed' as const, reason: advice };
    });
    await this.note(key, { ...result, target });
  }

  note(key: string, result: FiringResult): Promise<void> {
    return this.state.change((draft) => {
      const record = draft.get('schedules', this.schedule.id);
      if (record) draft.put('schedules', record.id, { ...record, reached: { ...record.reached, [key]: result } });
    });
  }
}
