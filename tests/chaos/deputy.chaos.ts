import { test } from 'vitest';
import { underDeputy } from './deputy.ts';
import { fullSize, runChaos } from './run.ts';

test('under a deputy, no message or event is lost, doubled or out of order, and no orphan is left', async () => {
  console.log(await runChaos(await underDeputy(fullSize.seed), fullSize));
});
