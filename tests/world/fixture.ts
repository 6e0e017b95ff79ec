import { afterAll, onTestFinished } from 'vitest';
import { createWorld } from './world.ts';

/** A world that ends with the running test. */
export async function newWorld(options = {}) {
  const world = await createWorld(options);
  onTestFinished(() => world.close());
  return world;
}

/**
 * One world for the tests of a file or of a `describe`. Call this there, and what it returns in place of `newWorld`.
 * Each test starts with no environment, no config.yaml, new folders and a model with no plans. Only the hub and its
 * store stay. It goes on counting hierarchies, so a test takes its ids from `spawn`. A failed test ends its world.
 */
export function sharedWorld(options = {}) {
  let world;
  afterAll(() => world?.close());
  return async () => {
    world ??= await createWorld(options);
    onTestFinished(async ({ task }) => {
      const used = world;
      world = undefined;
      try {
        if (task.result.state === 'fail') return;
        await used.reset();
        world = used;
      } finally {
        if (!world) await used.close();
      }
    });
    return world;
  };
}

export function occurrences(text, part) {
  return text.split(part).length - 1;
}
