import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { connect } from '../../src/environment/providers/docker/engine.ts';
import { packageFile } from '../../src/platform/files/package-root.ts';

export const docker = () => connect(process.env.TEST_DOCKER_HOST).docker;
export const benchFile = (name) => readFileSync(packageFile('tests', 'bench', name), 'utf8');

export async function containerOf(world, environment) {
  const { storeId } = await world.call('hub_status');
  return docker().getContainer(`tmux-claude-${storeId}-${environment}`);
}

/** Runs a command the way a tool without a held link would: one exec through the engine's API. */
export async function dockerExec(container, Cmd) {
  return text(await (await container.exec({ Cmd, AttachStdout: true })).start({}));
}

/** Times Claude Code and tmux alone, inside the same container and with nothing of ours in between. */
export async function bareClaude(world, rounds) {
  const command = ['node', '--input-type=module', '-', JSON.stringify(rounds)];
  const stdin = benchFile('bare-claude.mjs');
  const { exitCode, stdout, stderr } = await world.call('env_exec', { name: 'exec_1', command, stdin });
  if (exitCode !== 0) throw new Error(`The baseline failed: ${stderr}`);
  return JSON.parse(stdout);
}
