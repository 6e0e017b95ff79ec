import { readFileSync } from 'node:fs';
import { waitAtMost } from '../platform/async/deadline.ts';
import { digestOf } from '../platform/digest.ts';
import { diskFull, Failure, isDiskFull } from '../platform/failure.ts';
import { packageFile } from '../platform/files/package-root.ts';
import { ONE_HELPER_THREAD } from '../protocol/build.ts';
import { PROTOCOL_VERSION } from '../protocol/link/frames.ts';
import { readGreeting } from '../protocol/link/greeting.ts';
import { Link, type Serve } from '../protocol/link/link.ts';
import { egressPortsOf } from '../protocol/network.ts';
import { Relay } from '../protocol/relay-client.ts';
import type { EnvironmentRecord } from '../state/store/records.ts';
import { closeWhenSilent } from './heartbeat.ts';
import type { Provider } from './providers/provider.ts';

const CONNECT_MS = 30_000;

// Takes the relay from stdin, so that one stream both copies it in and becomes the link.
const BOOTSTRAP = `
const [folder, bundle, size] = process.argv.slice(1), fs = require('fs'), file = folder + '/relay-' + bundle + '.cjs';
let code = Buffer.alloc(0);
process.stdin.on('data', function take(chunk) {
  code = Buffer.concat([code, chunk]);
  if (code.length < size) return;
  process.stdin.off('data', take).pause();
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (!fs.existsSync(file)) fs.writeFileSync(file + '.tmp', code), fs.renameSync(file + '.tmp', file);
  require(file).serve({ folder, file, bundle });
});`;

let loaded: { code: Buffer; hash: string } | undefined;

/** Read once, so that an upgrade on disk cannot pair this hub with a relay of another build. */
export function relayBundle(): { code: Buffer; hash: string } {
  if (!loaded) {
    const code = readFileSync(packageFile('dist', 'relay.cjs'));
    loaded = { code, hash: digestOf(code, 16) };
  }
  return loaded;
}

/** Opens the link to an environment, starting or replacing its relay as needed. */
export async function connect(provider: Provider, record: EnvironmentRecord, serve: Serve): Promise<Relay> {
  const { code, hash } = relayBundle();
  const lost = (cause: string) =>
    new Failure(
      'unreachable',
      `The link to ${record.name} is down: ${cause}.`,
      'See `tmux-claude env ls`, and try again.',
    );
  const command = ['node', ONE_HELPER_THREAD, '-e', BOOTSTRAP, record.relayFolder, hash, String(code.length)];
  const remote = await provider.open(record.address, command);
  const timer = setTimeout(() => remote.disconnect(), CONNECT_MS);
  try {
    remote.stdin.write(code);
    if ((await readGreeting(remote.stdout)) !== 'ready') {
      remote.stdout.resume();
      const complaint = (await waitAtMost(1000, remote.exited))?.stderr.trim() ?? '';
      throw isDiskFull(complaint)
        ? diskFull(`in ${record.name}`)
        : lost(`its relay did not start. ${complaint}`.trim());
    }
    const link = new Link({ input: remote.stdout, output: remote.stdin, side: 'dialer', serve, lost });
    void link.closed.then(() => remote.disconnect());
    const relay = new Relay(link, record.name);
    const hello = await relay.call('hello', { journal: record.journal });
    if (hello.protocol !== PROTOCOL_VERSION || hello.bundle !== hash) throw lost('another relay answered');
    relay.home = hello.home;
    relay.isRoot = hello.isRoot;
    if (record.network) await relay.call('openExits', egressPortsOf(record.network));
    closeWhenSilent(relay, remote.stdout);
    return relay;
  } catch (error) {
    remote.disconnect();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}
