// npm test [-- vitest arguments]   runs the tests on the test bed; with no argument, all of them
// --bench [arguments]              runs the benchmarks on it instead
// --serve                          brings it up, prints its variables and keeps it up for other runs
import { once } from 'node:events';
import { constants } from 'node:os';
import { openBed } from '../tests/bed/bed.mjs';
import { runContained } from '../tests/bed/run-contained.mjs';
import { ensureBuilt, ensureInstalled, root } from './ensure-built.mjs';

const args = process.argv.slice(2);
const serving = args.includes('--serve');
// A run that a test starts has the outer run's bed, and must not replace the build that other tests are running.
const isInner = process.env.TEST_RUN_FOLDER !== undefined;

if (serving) ensureInstalled();
else if (!isInner) ensureBuilt();

const interruption = new AbortController();
const { signal } = interruption;
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interruption.abort(name));
// npm does not pass SIGHUP on. It just ends, and leaves this process to another parent.
const { ppid } = process;
if (process.env.npm_command) setInterval(() => process.ppid !== ppid && interruption.abort('SIGHUP'), 500).unref();

let bed;
try {
  if (!isInner) {
    bed = await openBed({ serving, signal });
    for (const { suites, reason } of [...bed.gaps, ...bed.excused]) console.error(`Skipping ${suites}: ${reason}`);
    if (bed.gaps.length > 0 && process.env.CI === 'true') throw new Error('With CI=true, nothing may be skipped.');
  }
  process.exitCode = serving ? await serve(bed) : await runSuite(bed);
} catch (error) {
  if (!signal.aborted) console.error(error.advice ?? error.message);
  process.exitCode = 1;
} finally {
  await bed?.close();
}
if (signal.aborted) process.exitCode = 128 + constants.signals[signal.reason];

async function serve({ variables }) {
  for (const [name, value] of Object.entries(variables)) {
    console.log(`export ${name}='${value.replaceAll("'", "'\\''")}'`);
  }
  console.error('The test bed is serving. Ctrl-C stops it.');
  const keepAlive = setInterval(() => {}, 2 ** 30);
  if (!signal.aborted) await once(signal, 'abort');
  clearInterval(keepAlive);
  return 0;
}

function runSuite(bed) {
  const command = args.includes('--bench')
    ? ['tests/bench/run.mjs', ...args.filter((arg) => arg !== '--bench')]
    : ['node_modules/vitest/vitest.mjs', 'run', ...args];
  const env = { ...process.env, ...(bed && { TEST_DOCKER_HOST: undefined, ...bed.variables }) };
  return runContained(process.execPath, command, { cwd: root, env, stdio: 'inherit', signal });
}
