// `pulumi up` for the project in the working folder, with the config in the first argument. Its entry point runs as
// an inline program, because the test engine has no language plugin.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { LocalWorkspace } from '@pulumi/pulumi/automation/index.js';

const workDir = process.cwd();
const program = async () => ({ ...(await import(pathToFileURL(join(workDir, 'index.js')).href)) });
const stack = await LocalWorkspace.createOrSelectStack(
  { stackName: 'acme', projectName: 'tmux-claude-team', program },
  { workDir },
);
await stack.setConfig('team', { value: process.argv[2] });
const { outputs } = await stack.up();
console.log(JSON.stringify(outputs.vms.value));
