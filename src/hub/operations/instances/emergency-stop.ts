import * as z from 'zod';
import { countEmergencyStop } from '../../../hierarchy/lifecycle/emergency-stops.ts';
import { toFailure } from '../../../platform/failure.ts';
import * as fields from '../../../protocol/fields.ts';
import { operation } from '../operation.ts';

const output = z.object({
  success: z.boolean().describe('False if something may still be running; the notices say what'),
  paused: z.array(z.string()).describe('Hierarchies'),
  notices: fields.notices,
});

export const emergencyStop = operation({
  title: 'Stop everything',
  description:
    'Pause every hierarchy at once, in every environment. Nothing is lost, and only `resume` brings one back.',
  group: 'core',
  effect: 'changes',
  idempotent: true,
  input: z.strictObject({}),
  output,
  // Esc would not do: queued messages and reports start new turns, and background commands go on.
  async run(_input, { call, origin, state }): Promise<z.input<typeof output>> {
    const result = { success: true, paused: [] as string[], notices: [] as string[] };
    const fail = (notice: string) => {
      result.success = false;
      result.notices.push(notice);
    };
    const tried = new Set<string>();
    const stop = async (hierarchyId: string, isReachable: boolean) => {
      tried.add(hierarchyId);
      try {
        const { notices } = await call('pause', { instanceId: hierarchyId, hold: true }, { origin });
        result.paused.push(hierarchyId);
        result.notices.push(...notices);
        result.success &&= isReachable;
      } catch (error) {
        const { code, advice } = toFailure(error);
        if (code !== 'not_found') fail(`${hierarchyId} may still be running. ${advice}`);
      }
    };
    await state.change(countEmergencyStop);
    // Again for any hierarchy that was started meanwhile.
    for (;;) {
      const { instances } = await call('list', {});
      const left = instances.filter(({ hierarchyId }) => !tried.has(hierarchyId));
      if (left.length === 0) break;
      const reachable = new Map(left.map(({ hierarchyId, activity }) => [hierarchyId, activity !== 'unreachable']));
      await Promise.all([...reachable].map(([hierarchyId, isReachable]) => stop(hierarchyId, isReachable)));
    }
    for (const { runId, environment, instanceId } of (await call('workflow_list', { status: 'running' })).runs)
      if (!environment && !instanceId)
        fail(`The run ${runId} has no hierarchy to pause. End it with \`workflow_cancel\`.`);
    for (const { scheduleId, workflow, localTime } of (await call('schedule_list', {})).schedules)
      if (workflow) result.notices.push(`The schedule ${scheduleId} still starts ${workflow} at ${localTime}.`);
    return result;
  },
});
