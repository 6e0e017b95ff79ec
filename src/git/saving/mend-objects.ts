import { join } from 'node:path';
import { runCommand } from '../../platform/commands.ts';
import { toFailure } from '../../platform/failure.ts';
import type { Git } from '../git.ts';
import { commitAside } from './snapshot.ts';

// A crash can leave an object's file empty, and git never writes one that seems to be there. The worktree may still
// have the content.

/** Renames the loose objects that git cannot read, so that they can be written again. */
export async function setAsideCorruptObjects(there: Git): Promise<void> {
  const { stderr } = await there.attempt(['fsck', '--no-full', '--no-dangling', '--no-reflogs']);
  for (const [, name = ''] of stderr.matchAll(/(?:corrupt or missing|found at): .*objects\/(\w\w\/\w+)$/gm)) {
    const file = join(there.folder, 'objects', name);
    await runCommand(there.alongside, { argv: ['mv', '-f', file, `${file}.corrupt`] });
  }
}

/** Stores each tracked file of the worktree again, whatever the index says of it. */
export async function rewriteObjects(git: Git): Promise<void> {
  await commitAside(git, undefined, 'trial', async (aside) => {
    for (const how of ['--update', '--renormalize']) await aside.attempt(['add', how, '--ignore-errors', '.']);
  }).catch((error) => {
    if (toFailure(error).code !== 'git_failed') throw error;
  });
}
