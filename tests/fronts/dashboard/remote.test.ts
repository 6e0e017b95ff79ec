import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { hasCloud, newCloud, SLOW } from '../../environment/providers/gcp/fixture.ts';
import { hasSshHost, newUnattendedWorld } from '../../hub/deputy/fixture.ts';
import { question, say } from '../../world/model.ts';
import { eventually } from '../../world/world.ts';
import { browserProgram, launchBrowser, openPage, startDashboard } from './fixture.ts';

describe.skipIf(!browserProgram)('the dashboard, for other machines', SLOW, () => {
  let browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());

  async function pageFor(world) {
    const dashboard = await startDashboard(world);
    onTestFinished(() => dashboard.stop());
    return openPage(browser, dashboard.url);
  }

  test.skipIf(!hasCloud)(
    'shows what a VM costs, lets it stop itself while watched, and starts and stops it',
    async () => {
      const { world } = await newCloud({ vm: { idleMinutes: 0.15 } });
      const page = await pageFor(world);
      const first = world.model.hold('exec_1');
      await world.run('vm create dev');
      await world.run('up --env dev', 'Work');
      await page.go('environments');
      await page.shows(/^\$0\.\d\d\/h on demand$/);
      await page.shows(/^in \ds if work ends now; in 23h 5\dm at the latest$/);
      await page.getByRole('img', { name: /^CPU of dev: \d+%/ }).waitFor();

      await page.go('instance/exec_1/terminal');
      await page.shows('from operator] Work');
      first.release();
      await world.untilStopped('dev');

      await page.go('environments');
      await page.push('Start');
      await page.shows('dev is running.');
      // A turn keeps it up, so that only the button can stop it.
      const second = world.model.hold('exec_1');
      await world.call('send', { instanceId: 'exec_1', text: 'Go on.' });
      await second.reached;
      await page.confirm('Stop');
      await page.shows('dev is stopped.');
      expect(world.guest('dev').status).toBe('TERMINATED');
      expect(page.complaints).toEqual([]);
    },
  );

  test.skipIf(!hasSshHost)('starts, shows and steers a hierarchy under a deputy like any other', async () => {
    const { world } = await newUnattendedWorld();
    const page = await pageFor(world);
    const answered = world.model.resultOf('exec_1', question('Which tone?', 'Formal', 'Casual'), {
      ...say('Casual it is.'),
      usage: { input_tokens: 45_000, output_tokens: 600 },
    });
    await page.push('Start a hierarchy');
    await page.getByLabel('Task').fill('Greet the world.');
    await page.getByLabel('Environment').selectOption('box');
    await page.getByLabel('Unattended').check();
    await page.push('Start');

    await page.shows('executive, unattended');
    await page.push('Casual');
    expect(await answered).toContain('Casual');
    await page.shows('Casual it is.', page.getByRole('region', { name: 'Terminal' }));
    await page.shows('45.6K');
    await page.go('instance/exec_1/conversation');
    await page.shows('Casual it is.', page.getByRole('region', { name: 'Conversation' }));
    await page.go('instance/exec_1/messages');
    await page.shows(/^read$/);

    // Asking the deputy is itself no change, or page and hub would keep each other busy.
    const waits = async () =>
      (await world.call('get_performance')).operations.find(({ name }) => name === 'wait_for_change').calls;
    await eventually(async () => {
      const before = await waits();
      for (const name of ['list', 'events', 'usage']) await world.call(name);
      return (await waits()) === before;
    });

    await page.confirm('Emergency stop', 'Stop everything');
    await page.shows('Paused exec_1.');
    await page.shows(/^paused$/);
    expect(page.complaints).toEqual([]);
  });
});
