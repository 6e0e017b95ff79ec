import { execFileSync } from 'node:child_process';
import { roomyWorld } from './stage.ts';
import { header, ms, row, verdict } from './table.ts';

/** A loop's time must grow with its steps, and the hub's memory must not. */
export async function workflowFigures() {
  const world = await roomyWorld();
  await world.call('workflow_list');
  const { pid } = JSON.parse((await world.cli(['hub', 'status', '--json'])).stdout);
  const megabytes = () => Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)])) / 1024;
  const timed = async (steps, action) => {
    const loop = { condition: 'true', max_iterations: steps, actions: [action] };
    const source = JSON.stringify({ settings: { max_steps: 1_000_000 }, workflow: [{ while_loop: loop }] });
    const start = performance.now();
    const { runId } = await world.call('workflow_run', { source });
    const { status, error } = await world.call('workflow_status', { runId, waitSeconds: 600 });
    if (status !== 'completed') throw new Error(error);
    return performance.now() - start;
  };

  header('Loop of', 'Steps', 'Time', 'Per step', 'Hub afterwards', 'Target');
  for (const [name, action, sizes] of [
    ['`increment_variable`', { increment_variable: 'n' }, [1000, 10_000, 50_000]],
    ['`wait: 0`, stored at each step', { wait: 0 }, [100, 1000]],
  ]) {
    await timed(100, action);
    let first;
    for (const steps of sizes) {
      const time = await timed(steps, action);
      first ??= time / steps;
      const target = verdict('at most twice the first per step', time / steps <= 2 * first);
      row(name, steps, ms(time), `${((time / steps) * 1000).toFixed(0)} µs`, `${megabytes().toFixed(0)} MB`, target);
    }
  }
}
