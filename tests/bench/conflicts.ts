import { createWorld } from '../world/world.ts';
import { header, row } from './table.ts';

const FILES = 10_000;
const ROUNDS = 5;

/** What it costs to check all specialists' work for conflicts, and to check again after one of them has changed. */
export async function conflictFigures() {
  const variables = { TMUX_CLAUDE_MAX_SPECIALISTS_PER_MANAGER: '50', TMUX_CLAUDE_MAX_INSTANCES: '51' };
  const world = await createWorld({ environment: 'docker', variables });
  const timed = async (input) => {
    const start = performance.now();
    const { trialMerges } = await world.call('git_conflicts', input);
    return { ms: performance.now() - start, trialMerges };
  };
  const cell = ({ ms, trialMerges }) => `${ms.toFixed(0)} ms, ${trialMerges} merges`;
  try {
    world.repository.commit(
      Object.fromEntries(Array.from({ length: FILES }, (_, n) => [`d${n % 100}/f${n}.txt`, `File ${n}\n`])),
    );
    await world.spawn({ role: 'manager' });
    header('Specialists', 'All pairs, all changed', 'After one change (median)', 'After none');
    let count = 0;
    for (const size of [5, 50]) {
      for (; count < size; count++) await world.spawn({ role: 'specialist', parentId: 'mgr_1_1' });
      for (let n = 1; n <= size; n++) await world.sh(`spec_1_1_${n}`, `echo ${size} >> d${n}/f${n}.txt`);
      const all = await timed({});
      const one = [];
      for (let round = 0; round < ROUNDS; round++) {
        await world.sh('spec_1_1_1', `echo ${round} >> d1/f1.txt`);
        one.push(await timed({ instanceId: 'spec_1_1_1' }));
      }
      const median = one.sort((a, b) => a.ms - b.ms)[Math.floor(ROUNDS / 2)];
      row(size, cell(all), cell(median), cell(await timed({ instanceId: 'spec_1_1_1' })));
    }
  } finally {
    await world.close();
  }
}
