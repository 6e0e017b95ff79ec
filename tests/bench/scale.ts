import { lightImage } from '../world/light-agent.ts';
import { roomyWorld, spawnSpecialists } from './stage.ts';
import { at, byTurns, header, measure, ms, row, verdict } from './table.ts';

const PER_ENVIRONMENT = 25;
const TURNS = 5;
const ROUNDS_A_TURN = { send: 200, read: 800 };

/** The same calls on a hub with 50 instances in 2 containers, and on one with 500 in 20. */
export async function scaleFigures() {
  const image = await lightImage();
  const hubs = [await populated(image, 2), await populated(image, 20)];

  header('Median and p99', '50 instances in 2 containers', '500 in 20', 'Ratio of p99', 'Target');
  for (const [call, rounds] of Object.entries(ROUNDS_A_TURN)) {
    const measurements = hubs.map((hub) => () => hub[call](rounds));
    // Or the smaller hub, which has done less, would be measured cold.
    await byTurns(2, ...measurements);
    const [few, many] = await byTurns(TURNS, ...measurements);
    const cell = (times) => `${ms(at(times, 0.5))}, ${ms(at(times, 0.99))}`;
    const ratio = at(many, 0.99) / at(few, 0.99);
    row(`\`${call}\``, cell(few), cell(many), `${ratio.toFixed(2)}×`, verdict('2×', ratio <= 2));
  }
}

async function populated(image, environments) {
  const world = await roomyWorld();
  const ids = [];
  while (ids.length < environments * PER_ENVIRONMENT) {
    const { instanceId } = await world.spawn({ image });
    ids.push(instanceId, ...(await spawnSpecialists(world, instanceId, PER_ENVIRONMENT - 1)));
  }
  let picked = 0;
  const call = async (name, input) => {
    const instanceId = ids[(picked++ * 37) % ids.length];
    await world.call(name, { instanceId, ...input });
    return instanceId;
  };
  const settleRootOf = (id) => world.settle(`exec_${id.split('_')[1]}`);
  return {
    send: (rounds) => measure(rounds, () => call('send', { text: 'Hello.' }), settleRootOf),
    read: (rounds) => measure(rounds, () => call('read', {})),
  };
}
