import { test } from 'vitest';
import { dockerAndSsh } from './docker-and-ssh.ts';
import { fullSize, runChaos } from './run.ts';

test('over Docker and SSH, no message is lost, doubled or out of order, and no orphan is left', async () => {
  console.log(await runChaos(await dockerAndSsh(fullSize.seed, { silences: true }), fullSize));
});
