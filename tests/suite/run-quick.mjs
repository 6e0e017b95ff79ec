// npm run test:quick [-- vitest arguments]
// It opens no test bed, so that it is quick on a fresh clone too. Cases that need Docker or Pulumi are skipped.
import { ensureBuilt, root } from '../../setup-scripts/ensure-built.mjs';
import { PROGRAMS } from '../bed/programs.mjs';
import { runContained } from '../bed/run-contained.mjs';
import { requireProgram } from '../bed/system-packages.mjs';

const NEEDED = ['git', 'tmux', 'ps', 'ssh'];

ensureBuilt();
// Nothing aborts it: a signal ends this process, and the reaper then removes what is left.
const { signal } = new AbortController();
for (const { program, debianPackage } of PROGRAMS) {
  if (NEEDED.includes(program)) await requireProgram(program, debianPackage, signal);
}
const command = ['node_modules/vitest/vitest.mjs', 'run', '--mode', 'quick', ...process.argv.slice(2)];
const options = { cwd: root, env: process.env, stdio: 'inherit', signal };
process.exitCode = await runContained(process.execPath, command, options);
