import { setTimeout } from 'node:timers/promises';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { packageFile } from '../../src/platform/files/package-root.ts';
import { cpuSeconds, ownProcesses, proportionalMb, residentMb } from './processes.ts';
import { onTestFinished, roomyWorld, spawnSpecialists } from './stage.ts';
import { header, row, verdict } from './table.ts';

const INSTANCES = 50;
const IDLE_SECONDS = 60;
const EMPTY_SERVER = `
  import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
  import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
  await new McpServer({ name: 'empty', version: '1' }).connect(new StdioServerTransport());`;

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Memory and CPU of our own processes, while many instances that have each had a turn are idle. */
export async function footprintFigures() {
  const world = await roomyWorld();
  const { environment } = await world.spawn();
  const ids = [];
  while (ids.length < INSTANCES - 1) ids.push(...(await spawnSpecialists(world, 'exec_1', 7)));
  for (const instanceId of ids) await world.call('send', { instanceId, text: 'Hello.' });
  await world.settle('exec_1');

  const servers = [];
  for (let count = 0; count < INSTANCES; count++) {
    const args = ['--input-type=module', '-e', EMPTY_SERVER];
    const transport = new StdioClientTransport({ command: process.execPath, args, cwd: packageFile() });
    await new Client({ name: 'bench', version: '1' }).connect(transport);
    onTestFinished(() => transport.close());
    servers.push(transport.pid);
  }

  const ours = await ownProcesses(world, environment);
  const cpu = () => sum(ours.map(({ pid }) => cpuSeconds(pid)));
  const before = cpu();
  await setTimeout(IDLE_SECONDS * 1000);
  const percent = ((cpu() - before) / IDLE_SECONDS) * 100;

  header(`With ${INSTANCES} idle instances`, 'Ours', 'Baseline', 'Ratio', 'Target');
  for (const [title, megabytes] of Object.entries({
    'Resident memory': residentMb,
    'Proportional memory': proportionalMb,
  })) {
    const [used, baseline] = [sum(ours.map(({ pid }) => megabytes(pid))), sum(servers.map(megabytes))];
    const parts = ours.map(({ pid, name }) => `${name} ${megabytes(pid).toFixed(0)}`).join(', ');
    const less = (1 - used / baseline) * 100;
    row(
      title,
      `${used.toFixed(0)} MB (${parts})`,
      `${baseline.toFixed(0)} MB for an empty SDK server each`,
      `${less.toFixed(1)}% less`,
      verdict('93% less', less >= 93),
    );
  }
  row('CPU', `over ${IDLE_SECONDS} s`, 'one core', `${percent.toFixed(2)}%`, verdict('under 1%', percent < 1));
}
