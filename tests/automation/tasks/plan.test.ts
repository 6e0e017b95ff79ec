import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { inMergeOrder, nextSteps } from '../../../src/automation/tasks/plan.ts';

const graph = fc
  .array(fc.array(fc.nat(), { maxLength: 2 }), { minLength: 1, maxLength: 8 })
  .map((edges) =>
    edges.map((needs, index) => ({ id: `t${index}`, dependsOn: index ? needs.map((one) => `t${one % index}`) : [] })),
  )
  .chain((tasks) => fc.shuffledSubarray(tasks, { minLength: tasks.length }));

describe('a run', () => {
  test('whatever happens to its tasks: keeps its cap, its dependencies and its order, and never hangs', () => {
    const property = fc.property(
      graph,
      fc.integer({ min: 1, max: 3 }),
      fc.infiniteStream(fc.nat(99)),
      (given, cap, dice) => {
        const tasks = inMergeOrder(given).map((task) => ({ ...task, state: 'pending' }));
        const task = (id) => tasks.find((one) => one.id === id);
        const roll = (...choices) => choices[dice.next().value % choices.length];
        const merged = [];
        for (let steps = nextSteps(tasks, cap); !steps.isAtRest; steps = nextSteps(tasks, cap)) {
          for (const id of steps.skip) task(id).state = 'skipped';
          for (const id of steps.start) {
            expect(
              task(id)
                .dependsOn.map((needed) => task(needed).state)
                .filter((state) => state !== 'done'),
            ).toEqual([]);
            task(id).state = 'running';
          }
          const running = tasks.filter(({ state }) => state === 'running');
          expect(running.length).toBeLessThanOrEqual(cap);
          if (steps.merge) {
            task(steps.merge).state = roll('done', 'done', 'done', 'blocked');
            merged.push(tasks.indexOf(task(steps.merge)));
          } else if (running.length > 0) roll(...running).state = roll('finished', 'finished', 'finished', 'failed');
          else expect(steps.skip).not.toEqual([]);
        }
        expect(merged).toEqual(merged.toSorted());
        if (!tasks.some(({ state }) => state === 'blocked'))
          expect(tasks.filter(({ state }) => !['done', 'failed', 'skipped'].includes(state))).toEqual([]);
      },
    );
    fc.assert(property, { seed: 11, numRuns: 500 });
  });

  test.each([
    [
      [
        ['a', 'b'],
        ['b', 'a'],
      ],
      'in a circle: a → b → a',
    ],
    [[['a', 'z']], '"z", which is no task'],
    [[['a'], ['a']], 'Two tasks have the id "a"'],
  ])('refuses %j', (tasks, cause) => {
    expect(() => inMergeOrder(tasks.map(([id, ...dependsOn]) => ({ id, dependsOn })))).toThrow(cause);
  });
});
