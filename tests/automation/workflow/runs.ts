import { eventually } from '../../world/world.ts';

/** The last thing that the instance was told. */
export const promptOf = ({ entries }) =>
  entries.findLast(({ kind, text }) => kind === 'user' && text.includes('[msg_'))?.text ?? '';

/** Runs of workflows in a world, through its MCP tools. */
export function runsIn(world) {
  const status = async (runId, waitSeconds = 0) => {
    await world.call('workflow_status', { runId, waitSeconds });
    const found = await world.call('workflow_status', { runId, cursor: 0 });
    const log = found.log.map(({ text }) => text);
    return { ...found, log, said: log.flatMap((text) => /^\[WORKFLOW LOG\] (.*)/s.exec(text)?.[1] ?? []) };
  };
  const start = async (source, more = {}) => (await world.call('workflow_run', { source, ...more })).runId;
  const ended = (runId) => status(runId, 80);
  return {
    start,
    ended,
    run: async (source, more = {}) => ended(await start(source, more)),
    untilLogged: (runId, text) =>
      eventually(async () => (await status(runId)).log.some((line) => line.includes(text)), text),
    async killHub() {
      process.kill(JSON.parse((await world.cli(['hub', 'status', '--json'])).stdout).pid, 'SIGKILL');
    },
  };
}
