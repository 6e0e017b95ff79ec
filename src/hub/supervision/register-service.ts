import { closeSync, existsSync, mkdirSync, openSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { host, runCommand } from '../../platform/commands.ts';
import { Failure, messageOf } from '../../platform/failure.ts';
import { writePrivateFile } from '../../platform/files/private-file.ts';
import { findHome } from '../../state/settings/home.ts';
import { hubVariables, MANAGED_VARIABLE } from '../../state/settings/variables.ts';
import { locateStore, STORE_VARIABLE } from '../../state/store/location.ts';
import { forgetForcedStop } from './forced-stop.ts';
import { hubCommand } from './hub-program.ts';
import { launchdUnit, systemdUnit, type Unit } from './service-units.ts';

const COMMAND_MS = 120_000;

/** These belong to one login, and the service manager sets its own. */
const OF_SESSION = /^(TMPDIR|XDG_(?!(CONFIG|STATE|DATA|CACHE)_HOME$)\w+)$/;

/** The unit that runs this installation's hub for a user with these variables. */
export function unitFor(given: NodeJS.ProcessEnv): Unit {
  const home = findHome(given);
  const lasting = Object.entries(hubVariables(given, home)).filter(([name]) => !OF_SESSION.test(name));
  const own = { [STORE_VARIABLE]: locateStore(home, given).setting, [MANAGED_VARIABLE]: '1' };
  const service = {
    command: hubCommand(),
    variables: { HOME: homedir(), ...Object.fromEntries(lasting), ...own },
    logFile: home.logFile,
    otherHome: given.TMUX_CLAUDE_HOME ? home.state : undefined,
  };
  return process.platform === 'darwin' ? launchdUnit(service, process.getuid?.() ?? 0) : systemdUnit(service);
}

/** If the manager does not take it, no file is left. */
export async function register(unit: Unit, given: NodeJS.ProcessEnv): Promise<void> {
  const { state, logFile } = findHome(given);
  mkdirSync(state, { recursive: true, mode: 0o700 });
  closeSync(openSync(logFile, 'a', 0o600));
  if (existsSync(unit.file)) await runAll(unit.unregister).catch(() => {});
  forgetForcedStop(findHome(given));
  // A store's URL may hold a password.
  writePrivateFile(unit.file, unit.text);
  await runAll(unit.register).catch((error) => {
    rmSync(unit.file);
    throw error;
  });
}

/** Resolves with what the manager complained of. The file goes anyway, so that the next login starts no hub. */
export async function unregister(unit: Unit): Promise<string[]> {
  const complaints = await runAll(unit.unregister).then(
    () => [],
    (error) => [messageOf(error)],
  );
  rmSync(unit.file, { force: true });
  await runAll(unit.tidy).catch(() => {});
  return complaints;
}

async function runAll(commands: string[][]): Promise<void> {
  const next =
    'Without a service the hub still starts on first use and comes back after a crash, but not after a reboot.';
  for (const argv of commands) {
    const { code, stderr, timedOut } = await runCommand(host, { argv, timeoutMs: COMMAND_MS }).catch(() => {
      throw new Failure('missing_tool', `This machine has no ${argv[0]}.`, next);
    });
    const said = stderr.trim() || (timedOut ? 'it does not answer' : `it exited with code ${code}`);
    if (code !== 0) throw new Failure('startup_failed', `\`${argv.join(' ')}\` failed: ${said}`, next);
  }
}
