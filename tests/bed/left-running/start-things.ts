// The run that ../interrupted.test.ts breaks off. It starts things, writes down what they are, and never ends them.
import { spawn } from 'node:child_process';
import { renameSync, writeFileSync } from 'node:fs';
import { test } from 'vitest';
import { createWorld } from '../../world/world.ts';

const { REPORT_FILE, WITH_EVERYTHING } = process.env;

test('starts things', async () => {
  const { world, containerId } = WITH_EVERYTHING
    ? await (await import('./one-of-each.ts')).oneOfEach()
    : { world: await createWorld() };
  const { storeId, pid: hub } = JSON.parse((await world.cli(['bridge', 'hub_status'])).stdout).result;
  // Neither its variables nor, once the worker is gone, its parent tell whose this is.
  spawn('/bin/sleep', ['600'], { env: {}, stdio: 'ignore' });
  writeFileSync(`${REPORT_FILE}.draft`, JSON.stringify({ worker: process.pid, hub, storeId, containerId }));
  renameSync(`${REPORT_FILE}.draft`, REPORT_FILE);
  await new Promise(() => {});
});
