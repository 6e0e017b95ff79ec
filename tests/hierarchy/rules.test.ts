import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { standingOf } from '../../src/hierarchy/settling.ts';
import { checkRoom } from '../../src/hierarchy/spawning/limits.ts';
import { activities } from '../../src/protocol/vocabulary.ts';

const rarely = fc.nat(5).map((number) => number === 0);
const { tree } = fc.letrec((tie) => ({
  tree: fc.record({
    activity: fc.oneof(
      { weight: 6, arbitrary: fc.constant('idle') },
      { weight: 1, arbitrary: fc.constantFrom(...activities) },
    ),
    hasWorkPending: rarely,
    inTransition: rarely,
    hasNews: rarely,
    children: fc.oneof({ maxDepth: 3 }, fc.constant([]), fc.array(tie('tree'), { maxLength: 2 })),
  }),
}));
const below = ({ children }) => children.flatMap((child) => [child, ...below(child)]);

describe('an instance', () => {
  test('is settled exactly when it and all below it are idle, with nothing pending and nothing untold', () => {
    const seen = new Set();
    const property = fc.property(tree, (root) => {
      const isAtRest = (node) => node.activity === 'idle' && !node.hasWorkPending && !node.inTransition;
      const expected = isAtRest(root) && below(root).every((node) => isAtRest(node) && !node.hasNews);
      expect(standingOf(root) === 'settled').toBe(expected);
      if (root.children.length > 0) seen.add(standingOf(root));
    });
    fc.assert(property, { seed: 5, numRuns: 2000 });
    expect(seen.size).toBe(3);
  });
});

describe('limits', () => {
  test('are never exceeded, whatever is spawned under whom', () => {
    const limits = { managers: 2, specialistsPerManager: 2, instances: 7 };
    const attempt = fc.tuple(fc.constantFrom('executive', 'manager', 'specialist'), fc.nat(3));
    let largest = 0;
    const property = fc.property(fc.array(attempt, { minLength: 60, maxLength: 80 }), (attempts) => {
      const members = [{ id: '0', role: 'executive', parentId: null }];
      for (const [role, index] of attempts) {
        const parent = members[index % members.length];
        try {
          checkRoom(role, parent, members, { limits, solo: false });
          members.push({ id: `${members.length}`, role, parentId: parent.id });
        } catch ({ code }) {
          expect(['limit_reached', 'invalid_argument']).toContain(code);
        }
      }
      const count = (role, parentId) =>
        members.filter((member) => member.role === role && member.parentId === parentId).length;
      expect(count('manager', '0')).toBeLessThanOrEqual(2);
      for (const { id, role } of members) {
        expect(count('specialist', id)).toBeLessThanOrEqual(role === 'specialist' ? 0 : 2);
        expect(count('executive', id) + (id === '0' ? 0 : count('manager', id))).toBe(0);
      }
      largest = Math.max(largest, members.length);
    });
    fc.assert(property, { seed: 6, numRuns: 100 });
    expect(largest).toBe(7);
  });
});
