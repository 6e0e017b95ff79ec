import { onTestFinished } from 'vitest';
import { createWorld } from './world.ts';

/** A world that ends with the running test. */
export async function newWorld(options = {}) {
  const world = await createWorld(options);
  onTestFinished(() => world.close());
  return world;
}

export function occurrences(text, part) {
  return text.split(part).length - 1;
}
