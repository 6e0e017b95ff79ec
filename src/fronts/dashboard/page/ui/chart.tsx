export type Point = [at: number, value: number];

/** Readings further apart than this were not joined by any: nobody was looking. */
const GAP_MS = 10_000;

/** An area that fills its box: time from `from` to `to`, and values from 0 to `top`. */
export function Chart({
  points,
  from,
  to,
  top,
  label,
}: {
  points: Point[];
  from: number;
  to: number;
  top: number;
  label: string;
}) {
  const runs: [number, number][][] = [];
  let last = 0;
  for (const [at, value] of points) {
    if (at - last > GAP_MS) runs.push([]);
    runs.at(-1)?.push([(100 * (at - from)) / (to - from), 98 - 96 * Math.min(1, value / top)]);
    last = at;
  }
  const line = (run: [number, number][]) => `M${run.map(([x, y]) => `${x.toFixed(2)} ${y.toFixed(2)}`).join('L')}`;
  const area = (run: [number, number][]) => `${line(run)}V100H${run[0]?.[0].toFixed(2)}z`;
  return (
    <svg class="chart" viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label={label}>
      <path class="grid" d="M0 2H100M0 50H100M0 100H100" />
      <path class="area" d={runs.map(area).join('')} />
      <path class="line" d={runs.map(line).join('')} />
    </svg>
  );
}
