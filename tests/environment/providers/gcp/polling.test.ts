import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Connection } from '../../../../src/environment/connection.ts';
import { OWNER_LABEL } from '../../../../src/environment/providers/gcp/labels.ts';
import { gcpProvider } from '../../../../src/environment/providers/gcp/provider.ts';
import { Vm } from '../../../../src/environment/providers/gcp/vm.ts';
import { Cloud } from './stand-in/cloud.ts';
import { Guest } from './stand-in/guest.ts';
import { PROJECT, ZONES } from './stand-in/rules.ts';
import { OWNER_TOKEN, startWebServices } from './stand-in/web-services.ts';

/** A VM that the cloud and the host both know. It has never run, so it needs no container. */
async function stoppedVm() {
  const cloud = new Cloud();
  const web = await startWebServices(cloud);
  const state = mkdtempSync(join(tmpdir(), 'tmux-claude-polling-'));
  onTestFinished(() => {
    web.close();
    rmSync(state, { recursive: true });
  });
  const record = { name: 'dev', project: PROJECT, zone: ZONES[0], cloudName: 'tc-me-dev', owner: 'me', phase: 'ready' };
  const given = { name: record.cloudName, zone: record.zone, labels: { [OWNER_LABEL]: record.owner } };
  const id = `projects/${PROJECT}/zones/${record.zone}/instances/${record.cloudName}`;
  cloud.resources.set(id, { id, kind: 'Instance', given, guest: new Guest('1'), disk: { given: { size: 10 } } });
  const { address, file } = Vm.at({ state, name: record.name });
  file.write(record);
  const variables = {
    GOOGLE_OAUTH_ACCESS_TOKEN: OWNER_TOKEN,
    GOOGLE_COMPUTE_CUSTOM_ENDPOINT: `${web.url}/compute/v1/`,
  };
  await gcpProvider.prepareForClient(address, { cwd: state, variables });
  return { cloud, web, address };
}

test('a stopped VM is looked at every five minutes, and one that cannot be reached every ten seconds', async () => {
  const { cloud, web, address } = await stoppedVm();
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  let isTrying = false;
  const loadProvider = async () => {
    isTrying = true;
    return gcpProvider;
  };
  const ignore = () => {};
  const record = () => ({ name: 'dev', kind: 'gcp', address });
  const connection = new Connection(record, loadProvider, ignore, ignore, async () => false);

  const looksIn = async (minutes) => {
    const before = web.computeCalls.length;
    for (let second = 0; second < minutes * 60; second++) {
      isTrying = false;
      vi.advanceTimersByTime(1000);
      // The clock stands still until the try that has begun is over. This call joins it, and starts no other.
      if (isTrying) await connection.relay().catch(ignore);
    }
    return web.computeCalls.length - before;
  };

  await expect(connection.relay()).rejects.toMatchObject({ next: 'Run `tmux-claude vm start dev`.' });
  await looksIn(10);
  expect(await looksIn(60)).toBe(12);

  cloud.outage = 'No network.';
  await expect(connection.relay()).rejects.toThrow('No network.');
  expect(await looksIn(1)).toBe(6);
  await connection.close();
});
