import { execFileSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../../world/world.ts';

/** Until `open`, git on the host stands still where a save would store its refs. */
export function gateSaves(world) {
  const gate = world.folder('save-gate');
  const git = execFileSync('sh', ['-c', 'command -v git'], { encoding: 'utf8' }).trim();
  const wait = `: >${gate.path}/reached; while [ -e ${gate.path}/shut ]; do sleep 0.05; done`;
  gate.write({ shut: '' });
  world.folder('bin').script('git', `case "$*" in *'update-ref --create-reflog'*) ${wait};; esac\nexec ${git} "$@"`);
  return {
    reached: () => eventually(() => existsSync(join(gate.path, 'reached'))),
    open: () => rmSync(join(gate.path, 'shut')),
  };
}

/** Gives an instance's worktree a changed file whose clean filter never ends, and ignores SIGTERM. */
export function addEndlessFilter(world, instanceId) {
  return world.sh(
    instanceId,
    `git config filter.endless.clean "trap '' TERM; while :; do sleep 1; done"
     echo '*.stuck filter=endless' > .gitattributes; echo data > file.stuck`,
  );
}

/** Kills a command of the CLI and the hub under it, so that nobody repeats the call. */
export async function crashUnder(world, command) {
  const { pid } = await world.call('hub_status');
  command.kill('SIGKILL');
  await command;
  process.kill(pid, 'SIGKILL');
}
