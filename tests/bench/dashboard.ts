import { once } from 'node:events';
import { get } from 'node:http';
import { launchBrowser, openPage, startDashboard } from '../dashboard/fixture.ts';
import { residentMb } from './processes.ts';
import { lightImage } from './scale.ts';
import { onTestFinished, roomyWorld, spawnSpecialists } from './stage.ts';
import { at, header, ms, row, verdict } from './table.ts';

const [HIERARCHIES, EACH] = [8, 25];
const ROUNDS = 25;
const MESSAGES = 3000;
const STALLED_PAGES = 40;

/** With 200 instances listed: how soon a change is drawn, and what pages that have stopped reading cost. */
export async function dashboardFigures() {
  const [world, image] = [await roomyWorld(), await lightImage()];
  const ids = [];
  for (let count = 0; count < HIERARCHIES; count++) {
    const { instanceId } = await world.spawn({ image });
    ids.push(instanceId, ...(await spawnSpecialists(world, instanceId, EACH - 1)));
  }
  const dashboard = await startDashboard(world);
  onTestFinished(() => dashboard.stop());

  const delays = await drawingDelays(world, dashboard, ids.at(-1));
  header(`Dashboard, ${ids.length} instances`, 'Rounds', 'Median', 'Slowest', 'Target');
  const target = verdict('250 ms', at(delays, 1) <= 250);
  row('From a change in the hub until it is drawn', delays.length, ms(at(delays, 0.5)), ms(at(delays, 1)), target);
  await stalledPages(world, dashboard, ids);
}

/** Each round adds a row and removes it. The hub's event says when that happened. */
async function drawingDelays(world, dashboard, lastId) {
  const browser = await launchBrowser();
  try {
    const page = await openPage(browser, dashboard.url);
    await page.row(lastId).waitFor();
    await page.evaluate(() => {
      const count = () => document.querySelectorAll('tbody tr').length;
      let rows = count();
      window.drawn = [];
      new MutationObserver(() => {
        if (count() !== rows) requestAnimationFrame(() => setTimeout(() => window.drawn.push(Date.now())));
        rows = count();
      }).observe(document.body, { childList: true, subtree: true });
    });
    const untilDrawn = (count) =>
      page.waitForFunction((wanted) => window.drawn.length === wanted, count, { polling: 100 });
    const { cursor } = await world.call('events', { last: 0 });
    for (let round = 0; round < ROUNDS; round++) {
      const [instanceId] = await spawnSpecialists(world, `exec_${HIERARCHIES}`, 1);
      await untilDrawn(2 * round + 1);
      await world.call('terminate', { instanceId });
      await untilDrawn(2 * round + 2);
    }
    const { events } = await world.call('events', { cursor, types: ['instance.spawned', 'instance.terminated'] });
    return (await page.evaluate(() => window.drawn)).map((time, index) => time - Date.parse(events[index].at));
  } finally {
    await browser.close();
  }
}

/** The same traffic twice: with one page that reads, and then with many more that do not. */
async function stalledPages(world, dashboard, ids) {
  const open = async () => {
    const request = get(`${dashboard.origin}/api/live`, { headers: { authorization: `Bearer ${dashboard.token}` } });
    onTestFinished(() => request.destroy());
    return (await once(request, 'response'))[0].on('error', () => {});
  };
  let readBytes = 0;
  (await open()).on('data', (chunk) => {
    readBytes += chunk.length;
  });
  const traffic = async () => {
    for (let round = 0; round < MESSAGES; round++)
      await world.call('send', { instanceId: ids[(round * 37) % ids.length], text: `Message ${round}. `.repeat(12) });
    return { hub: (await world.call('get_performance')).hub.memoryBytes / 2 ** 20, server: residentMb(dashboard.pid) };
  };

  const before = await traffic();
  for (let count = 0; count < STALLED_PAGES; count++) await open();
  readBytes = 0;
  const after = await traffic();
  const unread = (STALLED_PAGES * readBytes) / 2 ** 20;
  const mb = (value) => `${value.toFixed(0)} MB`;
  header(`After ${MESSAGES} messages`, 'One page reads', `${STALLED_PAGES} more do not`, 'Left unread', 'Target');
  for (const [name, key] of [
    ['Hub', 'hub'],
    ["Dashboard's server", 'server'],
  ]) {
    const target = verdict('grows by under a tenth of that', after[key] - before[key] < unread / 10);
    row(name, mb(before[key]), mb(after[key]), mb(unread), target);
  }
}
