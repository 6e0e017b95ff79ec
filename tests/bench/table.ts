export async function measure(rounds, step, between = async (_result) => {}) {
  const times = [];
  for (let round = 0; round < rounds; round++) {
    const start = performance.now();
    const result = await step(round);
    times.push(performance.now() - start);
    await between(result);
  }
  return times;
}

/** Runs the measurements by turns, so that a change in the machine's speed falls on all alike. */
export async function byTurns(turns, ...measurements) {
  const times = measurements.map(() => []);
  for (let turn = 0; turn < turns; turn++)
    for (const [index, measurement] of measurements.entries()) times[index].push(...(await measurement()));
  return times;
}

export const at = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
export const ms = (value) => `${value.toFixed(value < 10 ? 1 : 0)} ms`;
export const row = (...cells) => console.log(`| ${cells.join(' | ')} |`);
export const verdict = (target, holds) => `${target}: ${holds ? 'holds' : 'MISSED'}`;

let printed;

/** Figures that follow each other under the same titles share one table. */
export function header(...titles) {
  if (printed === titles.join()) return;
  printed = titles.join();
  console.log(`\n| ${titles.join(' | ')} |\n|${'---|'.repeat(titles.length)}`);
}

/** The target is `faster` times faster than the baseline, or at most `within` times as long. */
export function compare(name, times, baseline, baselineTimes, { faster = 0, within = 1 / faster }) {
  const [ours, theirs] = [at(times, 0.5), at(baselineTimes, 0.5)];
  const ratio = faster ? `${(theirs / ours).toFixed(1)}× faster` : `${(ours / theirs).toFixed(2)}×`;
  const target = verdict(faster ? `${faster}× faster` : `${within}×`, ours / theirs <= within);
  header('Call', 'Rounds', 'Median', 'p99', 'Baseline', 'Its median', 'Ratio', 'Target');
  row(name, times.length, ms(ours), ms(at(times, 0.99)), baseline, ms(theirs), ratio, target);
}
