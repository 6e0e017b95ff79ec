// npm start                 runs the demo
// npm start -- <arguments>  runs tmux-claude with them, in the folder that npm was called from
import { requireProgram } from '../tests/bed/system-packages.mjs';
import { ensureBuilt } from './ensure-built.mjs';

ensureBuilt();
if (process.argv.length === 2) {
  process.argv.push('demo');
  // Without Docker the demo runs on this machine. If tmux cannot be installed, the demo itself says so.
  await requireProgram('tmux', 'tmux').catch(() => {});
}
process.chdir(process.env.INIT_CWD ?? '.');
await import('../dist/cli.js');
