import * as z from 'zod';
import { toFailure } from '../../../platform/failure.ts';
import { sessionName, workspaceModes } from '../../../protocol/vocabulary.ts';
import { spawn } from '../instances/spawn.ts';
import { operation } from '../operation.ts';

export const spawnBatch = operation({
  title: 'Spawn several instances',
  description:
    'Spawn several instances side by side. Each entry takes the arguments of `spawn`, and succeeds or fails by itself.',
  group: 'core',
  callers: 'operator and leads',
  listedForInstances: false,
  effect: 'changes',
  input: z.strictObject({ instances: z.array(spawn.input).min(1).max(100) }),
  output: z.object({
    success: z.boolean().describe('Whether all were spawned'),
    instances: z.array(
      spawn.output.extend({
        sessionName: z.string(),
        role: z.string(),
        workspaceMode: z.enum(workspaceModes),
        workingDirectory: z.string(),
      }),
    ),
    failures: z.array(z.object({ index: z.number(), code: z.string(), error: z.string() })),
  }),
  async run({ instances: wanted }, context) {
    const results = await Promise.allSettled(
      wanted.map(async (input, index) => {
        const spawned = await context.route('spawn', spawn, input, {
          ...context,
          requestKey: `${context.requestKey} ${index}`,
        });
        const { role, workspaceMode } = input;
        return {
          ...spawned,
          role,
          workspaceMode,
          sessionName: sessionName(spawned.instanceId),
          workingDirectory: spawned.projectPath,
        };
      }),
    );
    const failures = results.flatMap((result, index) => {
      const failure = result.status === 'rejected' && toFailure(result.reason);
      return failure ? { index, code: failure.code, error: failure.advice } : [];
    });
    const instances = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
    return { success: failures.length === 0, instances, failures };
  },
});
