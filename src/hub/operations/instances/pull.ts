import * as z from 'zod';
import * as fields from '../../../protocol/fields.ts';
import { operation } from '../operation.ts';

export const pull = operation({
  title: 'Bring work to the host',
  description:
    "Bring a hierarchy's commits, or its copy of a plain folder, to the host now. Commits also come after every turn.",
  group: 'core',
  callers: 'operator',
  effect: 'changes',
  idempotent: true,
  hierarchyFrom: { instanceId: 'instance' },
  input: z.strictObject({ instanceId: fields.instanceId }),
  output: z.object({
    workDir: z.string(),
    branches: z.array(z.object({ branch: z.string(), commitsAhead: z.number() })),
    notices: fields.notices,
  }),
  async run({ instanceId }, { roster, workspaces, state }) {
    const { id, workDir } = roster.hierarchyOf(roster.get(instanceId));
    const notices = await workspaces.save(id);
    const workspace = state.get('workspaces', id);
    const branches = Object.entries(workspace && 'branches' in workspace ? workspace.branches : {});
    return { workDir, branches: branches.map(([branch, { commitsAhead }]) => ({ branch, commitsAhead })), notices };
  },
});
