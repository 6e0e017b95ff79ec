import { once } from 'node:events';
import { get } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';
import { launchBrowser, openPage, startDashboard } from '../fronts/dashboard/fixture.ts';
import { lightImage } from '../world/light-agent.ts';
import { residentMb } from './processes.ts';
import { onTestFinished, roomyWorld, spawnSpecialists } from './stage.ts';
import { at, header, ms, row, verdict } from './table.ts';

const [HIERARCHIES, EACH] = [8, 25];
const ROUNDS = 25;
const STRETCH_SECONDS = 25;
const SENDERS = 8;
const CATCH_UP_MS = 2000;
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

/**
 * Growth under steady traffic: with one page that reads, and then with many more that do not. Each measurement follows
 * a stretch that is not counted, in which heaps reach their working size and the sockets' buffers fill.
 */
async function stalledPages(world, dashboard, ids) {
  const open = async () => {
    const request = get(`${dashboard.origin}/api/live`, { headers: { authorization: `Bearer ${dashboard.token}` } });
    onTestFinished(() => request.destroy());
    return (await once(request, 'response'))[0].on('error', () => {});
  };
  const read = (page) => {
    const count = { mb: 0 };
    page.on('data', (chunk) => {
      count.mb += chunk.length / 2 ** 20;
    });
    return count;
  };
  let sent = 0;
  const traffic = async () => {
    const end = Date.now() + STRETCH_SECONDS * 1000;
    const sender = async () => {
      while (Date.now() < end)
        await world.call('send', { instanceId: ids[(++sent * 37) % ids.length], text: `Message ${sent}. `.repeat(20) });
    };
    await Promise.all(Array.from({ length: SENDERS }, sender));
    const { hub } = await world.call('get_performance');
    return { hub: hub.memoryBytes / 2 ** 20, server: residentMb(dashboard.pid), pushed: reader.mb };
  };

  const reader = read(await open());
  const alone = [await traffic(), await traffic()];
  const stalled = [];
  for (let count = 0; count < STALLED_PAGES; count++) stalled.push(await open());
  const twin = read(await open());
  const crowded = [await traffic(), await traffic()];
  const growth = ([before, after], key) => after[key] - before[key];

  // What a page can still read was in the kernel's buffers. Only the rest could have piled up in a process.
  const late = read(stalled[0]);
  await delay(CATCH_UP_MS);
  const withheld = STALLED_PAGES * Math.max(0, Math.min(twin.mb - late.mb, growth(crowded, 'pushed')));
  const mb = (value) => `${value.toFixed(0)} MB`;
  const title = `Growth in ${STRETCH_SECONDS} s of about ${Math.round(sent / 4)} messages`;
  header(title, 'One page reads', `${STALLED_PAGES} more do not`, 'Withheld from them', 'Target');
  for (const [name, key] of [
    ['Hub', 'hub'],
    ["Dashboard's server", 'server'],
  ]) {
    const extra = growth(crowded, key) - Math.max(0, growth(alone, key));
    const target = verdict('they add under a quarter of that', withheld > 0 && extra < withheld / 4);
    row(name, mb(growth(alone, key)), mb(growth(crowded, key)), mb(withheld), target);
  }
}
