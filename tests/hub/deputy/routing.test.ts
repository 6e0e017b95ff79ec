import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { delegate } from '../../../src/hierarchy/delegation.ts';
import { router } from '../../../src/hub/deputy/routing/router.ts';
import { operations } from '../../../src/hub/operations/table.ts';
import { Failure } from '../../../src/platform/failure.ts';
import { openLogFileStore } from '../../../src/state/store/log-file.ts';
import { State } from '../../../src/state/store/state.ts';
import { scratchFolder } from '../../environment/providers/ssh/sshd.ts';

test('every operation that takes an instance, a run or a workspace says that it names the hierarchy', () => {
  const undeclared = Object.entries(operations).flatMap(([name, { input, hierarchyFrom = {} }]) =>
    Object.keys(input.shape)
      .filter((key) => /^((instance|parent|manager|executive|hierarchy|run)_?ids?|workspace_?dir)$/i.test(key))
      .flatMap((key) => (key in hierarchyFrom ? [] : `${name}.${key}`)),
  );
  expect(undeclared).toEqual([]);
});

/** Resolves with where a call ran, on a host whose deputies on "left" and "right" have exec_2 and exec_3. */
async function whereRuns(hierarchyFrom, input, knownTo = 'host') {
  const state = await State.load(openLogFileStore(`${scratchFolder()}/store`));
  await state.change((draft) => {
    delegate(draft, { id: 'exec_2', number: 2, environment: 'left' }, { role: 'executive' });
    delegate(draft, { id: 'exec_3', number: 3, environment: 'right' }, { role: 'executive', name: 'night' });
  });
  const answer = async (where) => {
    if (knownTo === 'host' || knownTo === where) return { where };
    throw new Failure('not_found', `${where} does not know it.`, '');
  };
  const farEnd = (environment) => ({ environment, connection: { callUntilAnswered: () => answer(environment) } });
  const deputies = { of: ({ environment }) => farEnd(environment), active: ['left', 'right'].map(farEnd) };
  const output = z.object({ where: z.string() });
  const operation = { effect: 'reads', hierarchyFrom, output, run: () => answer('host') };
  const context = { state, origin: { variables: {} }, requestKey: 'key' };
  const { where } = await router(deputies)('example', operation, input, context).finally(() => state.close());
  return where;
}

describe('a call goes', () => {
  test('by the arguments that its operation declares, whatever they are called', async () => {
    expect(await whereRuns({ who: 'instance' }, { who: 'mgr_2_1' })).toBe('left');
    expect(await whereRuns({ who: 'instance' }, { who: ['night'] })).toBe('right');
    expect(await whereRuns({ what: 'branch' }, { what: 'tmux-claude/spec_3_1_1' })).toBe('right');
    const both = { who: 'mgr_1_1', what: 'tmux-claude/night' };
    expect(await whereRuns({ what: 'branch', who: 'instance' }, both)).toBe('host');
  });

  test('by no argument that only looks like a name', async () => {
    expect(await whereRuns(undefined, { instanceId: 'exec_2', source: 'tmux-claude/night' })).toBe('host');
  });

  test('to the hub that knows its run, and to the host before any deputy', async () => {
    expect(await whereRuns({ id: 'run' }, { id: 'run_1' })).toBe('host');
    expect(await whereRuns({ id: 'run' }, { id: 'run_1' }, 'right')).toBe('right');
    await expect(whereRuns({ id: 'run' }, { id: 'run_1' }, 'nobody')).rejects.toThrow('host does not know it');
  });

  test('nowhere, if its folder may be on either of two machines', async () => {
    await expect(whereRuns({ dir: 'folder' }, { dir: '/project' }, 'left')).rejects.toThrow('several machines');
  });
});
