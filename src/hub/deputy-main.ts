import { dirname, join } from 'node:path';
import { toFailure } from '../platform/failure.ts';
import { log } from '../platform/log.ts';
import { build } from '../protocol/build.ts';
import { findHome, hubSocket } from '../state/settings/home.ts';
import { openLogFileStore } from '../state/store/log-file.ts';
import { State } from '../state/store/state.ts';
import { accountForDowntime } from './deputy/remote/downtime.ts';
import { endSilentDeputy } from './deputy/remote/end-silent.ts';
import { takeSocketLock } from './deputy/remote/lock.ts';
import { routeOnDeputy, serveHost } from './deputy/remote/serve-host.ts';
import { locateInstallation, setUpDeputy } from './deputy/remote/set-up.ts';
import { startHub } from './hub.ts';
import { Supervisor } from './supervision/supervisor.ts';

// The hub as a deputy, bundled into one file. The host runs `install ENVIRONMENT KIND`, and that starts
// `serve ENVIRONMENT`, which prints one line: "ready", "taken", or why it cannot start. For a stop that cannot wait,
// the host runs `end-if-silent`.

const [program = '', command, environment = '', kind = ''] = process.argv.slice(1);

async function serve(): Promise<string> {
  const { home, bundle } = locateInstallation(program);
  if (!(await takeSocketLock(join(home, 'lock')))) return 'taken';
  // The start script starts a deputy again that this has killed.
  const watchdog = new Supervisor();
  process.on('unhandledRejection', (error) => log(`Unexpected: ${error instanceof Error ? error.stack : error}`));
  const site = { environment, bundle, folder: dirname(home) };
  const store = openLogFileStore(join(home, 'store.jsonl'));
  await accountForDowntime(await State.load(store), site);
  const hubHome = findHome({ TMUX_CLAUDE_HOME: home });
  await startHub(hubHome, {
    store,
    route: routeOnDeputy,
    serveHost: (parts, stop) => serveHost(parts, site, stop),
  });
  watchdog.requireSocket(hubSocket(hubHome));
  log(`Started ${build.version} as process ${process.pid}`);
  return 'ready';
}

async function install(): Promise<void> {
  await endSilentDeputy(locateInstallation(program).home);
  await setUpDeputy(program, environment, kind);
}

process.stdout.on('error', () => {});
if (command === 'end-if-silent') {
  void endSilentDeputy(locateInstallation(program).home, { first: 4, later: 4 }).then(() => process.exit(0));
} else if (command === 'install') {
  install().catch((error) => {
    process.stderr.write(toFailure(error).message, () => process.exit(1));
  });
} else {
  serve().then(
    (word) => process.stdout.write(`${word}\n`),
    (error) => {
      const { advice } = toFailure(error);
      log(`Cannot start: ${advice}`);
      // With 0, since its start script could only fail in the same way again.
      process.stdout.write(`${advice.replaceAll('\n', ' ')}\n`, () => process.exit(0));
    },
  );
}
