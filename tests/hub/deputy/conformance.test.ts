import { beforeEach, describe } from 'vitest';
import { sshdHasTerminals } from '../../bed/sshd.mjs';
import { conformance } from '../../environment/providers/conformance.ts';
import { goUnattended, hasSshHost, startDeputySshd } from './fixture.ts';

describe.skipIf(!hasSshHost)('through a deputy', () => {
  let sshd = {};
  beforeEach(async () => {
    sshd = await startDeputySshd();
  });
  conformance((world, name) => goUnattended(world, sshd, name), { hasTerminals: sshdHasTerminals });
});
