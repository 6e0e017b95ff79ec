import { expect, test } from 'vitest';
import { dockerHost, sshdProgram } from '../bed/components.ts';
import { dockerAndSsh } from './docker-and-ssh.ts';
import { runChaos } from './run.ts';

test.skipIf(!dockerHost || !sshdProgram)(
  'a short run of the chaos test, with each kind of fault once',
  async () => {
    const { hits } = await runChaos(await dockerAndSsh(1, { silences: false }), { seed: 1, faults: 19, messages: 100 });
    expect(Object.values(hits)).toEqual(Array(19).fill(1));
  },
  420_000,
);
