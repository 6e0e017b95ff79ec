import { startDashboard } from '../fronts/dashboard/fixture.ts';
import { createWorld } from '../world/world.ts';

/** What a running dashboard answers on the routes that are meant for people and programs. */
export async function routePromises() {
  const world = await createWorld();
  const dashboard = await startDashboard(world);
  try {
    const [page, metrics] = await Promise.all([dashboard.fetch('/'), dashboard.fetch('/metrics')]);
    const types = [...(await metrics.text()).matchAll(/^# TYPE (.+)$/gm)].map(([, family]) => `metric ${family}`);
    const answer = ({ url, status, headers }) =>
      `route GET ${new URL(url).pathname} gives ${status} ${headers.get('content-type').split(';')[0]}`;
    return [answer(page), answer(metrics), ...types];
  } finally {
    await dashboard.stop();
    await world.close();
  }
}
