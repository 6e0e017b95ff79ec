import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packageFile } from '../../src/platform/files/package-root.ts';
import { commandsPage, toolsPage } from './reference.ts';
import { routePromises } from './routes.ts';
import { demands, promises } from './surface.ts';

const RELEASED = packageFile('tests', 'interface', 'released.txt');
const released = readFileSync(RELEASED, 'utf8').split('\n').filter(Boolean);
const present = new Set([...promises(), ...(await routePromises())]);
const wasReleased = (start) => released.some((line) => line === start || line.startsWith(`${start} `));

test('all that was released still holds, and nothing new is demanded of its callers', () => {
  expect(released.filter((line) => !present.has(line))).toEqual([]);
  expect(demands().filter(({ owner, line }) => wasReleased(owner) && !wasReleased(line))).toEqual([]);
});

// `npm run reference` brings these up to date. It adds lines to released.txt, and never takes one away.

test('what is new is on record', async () => {
  await expect(`${[...new Set([...released, ...present])].sort().join('\n')}\n`).toMatchFileSnapshot(RELEASED);
});

test('the reference pages are up to date', async () => {
  await expect(toolsPage()).toMatchFileSnapshot(packageFile('docs', 'tools.md'));
  await expect(commandsPage()).toMatchFileSnapshot(packageFile('docs', 'commands.md'));
});
