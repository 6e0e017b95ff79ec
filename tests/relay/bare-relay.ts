import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Connection } from '../../src/environment/connection.ts';
import { localProvider } from '../../src/environment/providers/local/provider.ts';
import { trySignal } from '../../src/platform/signals.ts';
import { listProcesses } from '../bed/processes.mjs';
import { installLightAgent } from '../world/light-agent.ts';
import { startModel } from '../world/model.ts';

/** The built relay on this machine, with no hub: the test makes the calls, and collects the events. */
export async function bareRelay(onTestFinished) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'tc-')));
  const [folder, programs] = [join(root, 'relay'), join(root, 'bin')];
  mkdirSync(folder);
  installLightAgent(programs);
  const model = await startModel();
  const address = { folder, path: `${programs}:${process.env.PATH}`, home: root };
  const record = { name: 'box', kind: 'local', address, relayFolder: folder, journal: 0 };
  const hub = { entries: [], takeEvents: async (entries) => void hub.entries.push(...entries) };
  const serve = (_method, entries) => hub.takeEvents(entries);
  const connection = new Connection(
    () => record,
    async () => localProvider,
    serve,
    () => {},
    async () => false,
  );
  const processes = () => listProcesses().filter(({ variables }) => variables.includes(`HOME=${root}`));
  onTestFinished(async () => {
    await connection.close();
    for (const { pid } of processes()) trySignal(pid, 'SIGKILL');
    model.close();
    rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  });

  const call = async (method, params = {}, options = {}) => (await connection.relay()).call(method, params, options);
  return {
    root,
    folder,
    model,
    hub,
    connection,
    call,
    processes,
    /** Those that are the relay, or a pipe to it. */
    relays: () => processes().filter(({ args }) => args.includes(folder)),
    tmuxServer: () => processes().find(({ pid }) => pid === processes().find(({ args }) => args[0] === 'cat')?.parent),
    processesOf: (id) => listProcesses().filter(({ variables }) => variables.includes(`INSTANCE=${root}/${id}`)),
    stateOf: (id) => hub.entries.findLast(({ instanceId, event }) => instanceId === id && event.state)?.event.state,
    /** Puts a shell script in the place of Claude Code. */
    useScript: (script) => writeFileSync(join(programs, 'claude'), `#!/bin/sh\n${script}\n`),
    launch: (instanceId) =>
      call('launch', {
        ...{ instanceId, hierarchyId: 'exec_1', token: instanceId, cwd: root, projectFolders: [], brief: '' },
        ...{ permissionMode: 'default', hasTools: false, tunnelModel: false, timeoutMs: 60_000 },
        variables: { ANTHROPIC_BASE_URL: model.url, INSTANCE: `${root}/${instanceId}` },
      }),
  };
}
