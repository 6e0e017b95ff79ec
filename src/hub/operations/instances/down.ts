import * as z from 'zod';
import { terminate } from '../../../hierarchy/lifecycle/terminate.ts';
import { Failure } from '../../../platform/failure.ts';
import * as fields from '../../../protocol/fields.ts';
import { operation } from '../operation.ts';
import { ended, force } from './terminate.ts';

export const down = operation({
  title: 'Take a hierarchy down',
  description:
    "Save a hierarchy's work to the host, end all its instances, and remove the container that was made for it.",
  group: 'core',
  effect: 'destroys',
  hierarchyFrom: { instanceId: 'instance' },
  input: z.strictObject({ instanceId: fields.instanceId.describe("The root's id or name"), force }),
  output: ended.extend({ branch: z.string().nullable() }),
  async run({ instanceId, force }, context) {
    const { roster, state } = context;
    // A hierarchy keeps its id when its first root has been terminated.
    const root = (state.get('hierarchies', instanceId) && roster.members(instanceId)[0]) || roster.get(instanceId);
    const { hierarchyId, parentId, place } = root;
    if (parentId) {
      const next = `Use \`terminate\` for it alone, or \`down ${hierarchyId}\` for its whole hierarchy.`;
      throw new Failure('invalid_argument', `${root.id} is not a root.`, next);
    }
    const answer = { branch: place?.branch ?? null };
    const removal = { force, requestKey: context.requestKey, answer };
    const result = await terminate(context, hierarchyId, () => roster.members(hierarchyId), removal);
    return { success: true as const, ...result, ...answer };
  },
});
