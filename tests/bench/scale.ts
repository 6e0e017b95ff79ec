import { deriveImage } from '../bed/components.ts';
import { benchFile } from './baselines.ts';
import { roomyWorld, spawnSpecialists } from './stage.ts';
import { at, header, measure, ms, row, verdict } from './table.ts';

const PER_ENVIRONMENT = 25;
const ROUNDS = { send: 500, read: 2000 };

/** The same calls with 50 instances in 2 containers, and with 500 in 20. */
export async function scaleFigures() {
  const image = await lightImage();
  const world = await roomyWorld();
  const ids = [];
  const growTo = async (environments) => {
    while (ids.length < environments * PER_ENVIRONMENT) {
      const { instanceId } = await world.spawn({ image });
      ids.push(instanceId, ...(await spawnSpecialists(world, instanceId, PER_ENVIRONMENT - 1)));
    }
    const pick = (round) => ids[(round * 37) % ids.length];
    const send = (round) => world.call('send', { instanceId: pick(round), text: 'Hello.' }).then(() => pick(round));
    const rootOf = (id) => `exec_${id.split('_')[1]}`;
    const pass = async () => ({
      send: await measure(ROUNDS.send, send, (id) => world.settle(rootOf(id))),
      read: await measure(ROUNDS.read, (round) => world.call('read', { instanceId: pick(round) })),
    });
    // Or the baseline alone would pay for a cold hub.
    await pass();
    return pass();
  };
  const [few, many] = [await growTo(2), await growTo(20)];

  header('Median and p99', '50 instances in 2 containers', '500 in 20', 'Ratio of p99', 'Target');
  for (const call of ['send', 'read']) {
    const cell = (times) => `${ms(at(times, 0.5))}, ${ms(at(times, 0.99))}`;
    const ratio = at(many[call], 0.99) / at(few[call], 0.99);
    row(`\`${call}\``, cell(few[call]), cell(many[call]), `${ratio.toFixed(2)}×`, verdict('2×', ratio <= 2));
  }
}

/** The dev image, with a stand-in in the place of Claude Code. */
export function lightImage() {
  const agent = Buffer.from(benchFile('light-agent.py')).toString('base64');
  return deriveImage(
    `RUN mkdir /tmp/light && echo ${agent} | base64 -d > /tmp/light/claude && chmod 755 /tmp/light/claude\nENV PATH=/tmp/light:$PATH`,
  );
}
