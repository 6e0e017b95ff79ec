import { expect, test } from 'vitest';
import { StallClock } from '../../../src/relay/instances/stall-clock.ts';

test('an instance in a call of ours is never quiet', async () => {
  const pulse = new StallClock();
  const call = pulse.during(Promise.resolve());
  expect(pulse.isQuietFor(0, undefined)).toBe(false);
  await call;
  expect(pulse.isQuietFor(0, undefined)).toBe(true);
});
