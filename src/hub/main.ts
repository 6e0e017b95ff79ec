import { type Failure, toFailure } from '../platform/failure.ts';
import { log } from '../platform/log.ts';
import { build } from '../protocol/build.ts';
import { findHome } from '../state/settings/home.ts';
import { locateStore, STORE_VARIABLE } from '../state/store/location.ts';
import { takeLock } from '../state/store/lock.ts';
import { openStore } from '../state/store/open.ts';
import { startHub } from './hub.ts';
import { HubLifetime } from './supervision/hub-lifetime.ts';
import { hubLockFile } from './supervision/lock-holder.ts';
import { reportStart } from './supervision/start-report.ts';

// The client that starts this process reads one line from its stdout: "ready", "taken", or a failure as JSON.
// Its stderr is the log file.

const home = findHome(process.env);
process.stdout.on('error', () => {});
const lifetime = new HubLifetime(home);
try {
  const release = takeLock(hubLockFile(home));
  const isOurs = release && !lifetime.isCalledOff();
  if (isOurs) {
    process.on('exit', release);
    lifetime.watch();
    process.on('unhandledRejection', (error) => log(`Unexpected: ${error instanceof Error ? error.stack : error}`));
    const location = locateStore(home, process.env);
    // It may hold a password, which nothing that the hub runs has any use for.
    delete process.env[STORE_VARIABLE];
    const onLost = ({ message }: Failure) => {
      log(`Stopping: ${message}`);
      process.exit(0);
    };
    let doing = `waiting for its store, ${location.name}`;
    const endReport = await reportStart(home, () => doing);
    const store = await openStore(home, location, { log, onLost });
    doing = 'connecting to its environments';
    lifetime.begin(location.setting);
    const { stop } = await startHub(home, { store });
    endReport();
    lifetime.onReady();
    process.on('SIGTERM', stop).on('SIGINT', stop);
    log(`Started ${build.version} as process ${process.pid}`);
  }
  process.stdout.write(isOurs ? 'ready\n' : 'taken\n');
} catch (error) {
  lifetime.giveUp();
  log('Cannot start', error);
  process.stdout.write(`${JSON.stringify(toFailure(error))}\n`, () => process.exit(1));
}
