import * as z from 'zod';
import { pauseHierarchy } from '../../../hierarchy/lifecycle/pause.ts';
import { resumeHierarchy } from '../../../hierarchy/lifecycle/resume.ts';
import { BY_OPERATOR, cameAfter, emergencyStopNotices, refuseIfPaused } from '../../../hierarchy/lifecycle/wanted.ts';
import * as fields from '../../../protocol/fields.ts';
import { operation } from '../operation.ts';
import { hierarchyOfRoot, rootInput } from './root.ts';

const whole = z.object({ success: z.literal(true), hierarchyId: z.string(), environment: z.string() });

export const pause = operation({
  title: 'Pause a hierarchy',
  description:
    "Stop all of a hierarchy's instances, save its commits to the host, and stop its container or VM unless another " +
    'hierarchy runs there. Files and conversations are kept. `resume` or `send` brings it back.',
  group: 'core',
  effect: 'changes',
  idempotent: true,
  hierarchyFrom: { instanceId: 'instance' },
  input: rootInput.extend({ hold: z.boolean().default(false).describe('Only `resume` ends it, and no message') }),
  output: whole.extend({
    paused: z.array(z.string()).describe('The instances whose processes are gone; none while it cannot be reached'),
    environmentStopped: z.boolean(),
    notices: fields.notices,
  }),
  async run({ instanceId, hold }, context) {
    const { id, environment } = hierarchyOfRoot(context, instanceId);
    const wanted = { by: 'operator', reason: BY_OPERATOR, hold } as const;
    const { isHalted, ...result } = await pauseHierarchy(context, id, wanted, context.origin);
    const paused = isHalted ? context.roster.members(id).map((member) => member.id) : [];
    return { success: true as const, hierarchyId: id, environment, paused, ...result };
  },
});

export const resume = operation({
  title: 'Resume a hierarchy',
  description:
    'Bring a paused hierarchy back, with its environment. Instances that were cut off in mid-turn are told to go on.',
  group: 'core',
  effect: 'changes',
  idempotent: true,
  hierarchyFrom: { instanceId: 'instance' },
  input: rootInput,
  output: whole.extend({
    resumed: z.array(z.string()).describe('The instances that are back'),
    notices: fields.notices,
  }),
  async run({ instanceId }, context) {
    const hierarchy = hierarchyOfRoot(context, instanceId);
    const { id, environment, paused, emergency } = hierarchy;
    const isLaterWord = [paused, emergency].some((hold) => cameAfter(hold, context.askedAt));
    if (paused?.by === 'budget' || isLaterWord) refuseIfPaused(hierarchy);
    const resumed = await resumeHierarchy(context, id, context.origin);
    return {
      success: true as const,
      hierarchyId: id,
      environment,
      resumed,
      notices: emergencyStopNotices(context.state),
    };
  },
});
