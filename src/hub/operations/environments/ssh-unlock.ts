import * as z from 'zod';
import { operation } from '../operation.ts';

export const sshUnlock = operation({
  title: 'Unlock an SSH key',
  description: "Open the keys that connections have failed for. They stay in the hub's memory until it stops.",
  effect: 'changes',
  input: z.strictObject({ passphrase: z.string().max(4096) }),
  output: z.object({ unlocked: z.array(z.string()) }),
  async run({ passphrase }, { environments }) {
    const { unlock } = await import('../../../environment/providers/ssh/key-files.ts');
    const unlocked = unlock(passphrase);
    if (unlocked.length > 0) await environments.retryRefused();
    return { unlocked };
  },
});
