// `pulumi up` for the project in the working folder, with the config in the first argument. Its entry point runs as
// an inline program, because the test engine has no language plugin. The first run prints the output `vms`.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { LocalWorkspace } from '@pulumi/pulumi/automation/index.js';

const workDir = process.cwd();
const program = async () => ({ ...(await import(pathToFileURL(join(workDir, 'index.js')).href)) });
const isNew = !existsSync(join(workDir, 'Pulumi.acme.yaml'));
const stack = await LocalWorkspace[isNew ? 'createStack' : 'selectStack'](
  { stackName: 'acme', projectName: 'tmux-claude-team', program },
  { workDir },
);
await stack.setConfig('team', { value: process.argv[2] });
// Reading the history and the outputs starts the engine three more times.
Object.assign(stack, { info: async () => undefined }, !isNew && { outputs: async () => ({}) });
const { outputs } = await stack.up();
if (isNew) console.log(JSON.stringify(outputs.vms.value));
