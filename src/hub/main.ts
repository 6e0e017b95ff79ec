import { join } from 'node:path';
import { build } from '../contract/build.ts';
import { toFailure } from '../contract/failure.ts';
import { findHome } from '../settings/home.ts';
import { takeLock } from '../store/lock.ts';
import { startHub } from './hub.ts';
import { log } from './log.ts';

// The client that starts this process reads one line from its stdout: "ready", "taken", or a failure as JSON.
// Its stderr is the log file.

const home = findHome(process.env);
process.stdout.on('error', () => {});
try {
  const release = takeLock(join(home.state, 'hub.lock'));
  if (release) {
    process.on('exit', release);
    process.on('unhandledRejection', (error) => log(`Unexpected: ${error instanceof Error ? error.stack : error}`));
    const { stop } = await startHub(home, log);
    process.on('SIGTERM', stop).on('SIGINT', stop);
    log(`Started ${build.version} as process ${process.pid}`);
  }
  process.stdout.write(release ? 'ready\n' : 'taken\n');
} catch (error) {
  log(`Cannot start: ${toFailure(error).message}`);
  process.stdout.write(`${JSON.stringify(toFailure(error))}\n`, () => process.exit(1));
}
