import { Failure } from '../../../platform/failure.ts';
import { machineOf, openOnMachine } from '../machines.ts';
import type { Machine } from '../provider.ts';
import { ask, type Connection, connect } from './engine.ts';

// A container on a VM or an SSH host. Its address holds that machine's, so the engine is reached as the machine is.

/** A VM's idle timer reads this file's time: see setup-scripts/vm/idle-stop.sh. */
export const VM_ACTIVITY_FILE = '/run/tmux-claude/active';

const INSTALL = 'sudo apt-get update && sudo apt-get install -y docker.io && sudo usermod -aG docker $(id -un)';

export async function engineOn({ name, kind, address }: Machine): Promise<Connection> {
  const engine = connect(`ssh://${name}`, {
    machine: name,
    machineKind: kind,
    machineAddress: JSON.stringify(address),
  });
  await ask(engine, () => engine.docker.ping()).catch((error: unknown) => {
    if (!(error instanceof Failure) || error.code !== 'engine_unavailable') throw error;
    const next =
      `${name} needs a running Docker that its SSH user may use. On Debian or Ubuntu, run \`${INSTALL}\` in ` +
      `\`tmux-claude env shell ${name}\`, then \`tmux-claude hub stop\` for a new login. Or leave out --container.`;
    throw new Failure(error.code, error.message, next);
  });
  return engine;
}

/** Whether the machine stops when it seems idle, so that the container must tell it of work. */
export async function hasIdleTimer({ access }: Connection): Promise<boolean> {
  if (!machineOf(access)?.capabilities.stopsWhenIdle) return false;
  const { stdin, stdout, exited } = await openOnMachine(access, ['test', '-w', VM_ACTIVITY_FILE]);
  stdin.end();
  stdout.resume();
  return (await exited).code === 0;
}
