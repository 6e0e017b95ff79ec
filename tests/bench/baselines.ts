import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { connect } from '../../src/environment/docker/engine.ts';
import { packageFile } from '../../src/settings/package-root.ts';

/** Runs a command the way a tool without a held link would: one exec through the engine's API. */
export async function dockerExec(world, environment) {
  const { storeId } = await world.call('hub_status');
  const container = connect(process.env.TEST_DOCKER_HOST).docker.getContainer(`tmux-claude-${storeId}-${environment}`);
  return async (Cmd) => text(await (await container.exec({ Cmd, AttachStdout: true })).start({}));
}

/** Times Claude Code and tmux alone, inside the same container and with nothing of ours in between. */
export async function bareClaude(world, rounds) {
  const script = readFileSync(packageFile('tests', 'bench', 'bare-claude.mjs'), 'utf8');
  const command = ['node', '--input-type=module', '-', String(rounds.spawn), String(rounds.send)];
  const { exitCode, stdout, stderr } = await world.call('env_exec', { name: 'exec_1', command, stdin: script });
  if (exitCode !== 0) throw new Error(`The baseline failed: ${stderr}`);
  return JSON.parse(stdout);
}
