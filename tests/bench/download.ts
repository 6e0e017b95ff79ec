import { once } from 'node:events';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { ownProcesses, residentMb } from './processes.ts';
import { onTestFinished, roomyWorld } from './stage.ts';
import { at, header, measure, ms, row } from './table.ts';

const MEGABYTES = 200;
const DOWNLOADS = 10;
const QUIET_ROUNDS = 20;
const SAMPLE_MS = 20;

/** `read`, `send` and our memory while downloads come through the proxy, beside the same on a quiet link. */
export async function downloadFigures() {
  const piece = Buffer.alloc(1_000_000);
  const server = createServer((_request, response) => Readable.from(Array(MEGABYTES).fill(piece)).pipe(response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const host = `localhost:${server.address().port}`;
  const world = await roomyWorld();
  const { environment } = await world.spawn({ network: 'allowlist', networkAllow: [host], task: 'Hello.' });
  await world.settle('exec_1');

  const calls = async (goesOn) => {
    const times = { read: [], send: [] };
    while (goesOn(times.send.length)) {
      times.read.push(...(await measure(10, () => world.call('read', { instanceId: 'exec_1' }))));
      times.send.push(...(await measure(1, () => world.call('send', { instanceId: 'exec_1', text: 'Hello.' }))));
      await world.settle('exec_1');
    }
    return times;
  };
  const quiet = await calls((round) => round < QUIET_ROUNDS);

  const ours = await ownProcesses(world, environment);
  const memory = () => ours.reduce((total, { pid }) => total + residentMb(pid), 0);
  const before = memory();
  const peaks = [];
  let peak = before;
  const sampling = setInterval(() => (peak = Math.max(peak, memory())), SAMPLE_MS);
  const download = async () => {
    const size = await world.sh('exec_1', `curl -s --noproxy '' --proxytunnel http://${host}/ | wc -c`);
    if (Number(size) !== MEGABYTES * piece.length) throw new Error(`Only ${size} bytes came.`);
    peaks.push(peak);
  };
  let isRunning = true;
  const downloading = measure(DOWNLOADS, download).finally(() => {
    isRunning = false;
    clearInterval(sampling);
  });
  const [loaded, durations] = await Promise.all([calls(() => isRunning), downloading]);

  header(`During ${DOWNLOADS} downloads of ${MEGABYTES} MB`, 'Rounds', 'Median', 'p99', 'Median on a quiet link');
  for (const name of ['read', 'send']) {
    row(
      `\`${name}\``,
      loaded[name].length,
      ms(at(loaded[name], 0.5)),
      ms(at(loaded[name], 0.99)),
      ms(at(quiet[name], 0.5)),
    );
  }
  header('Through the proxy', 'Our memory before', 'Peak by the first download', 'Peak by the last');
  const speed = `${(MEGABYTES / (at(durations, 0.5) / 1000)).toFixed(0)} MB/s`;
  row(speed, ...[before, peaks[0], peaks.at(-1)].map((each) => `${each.toFixed(0)} MB`));
}
