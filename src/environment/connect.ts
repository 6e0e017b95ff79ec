import { readFileSync } from 'node:fs';
import { untilAborted, waitAtMost } from '../platform/async/deadline.ts';
import { unlessSilent } from '../platform/async/silence.ts';
import { digestOf } from '../platform/digest.ts';
import { diskFull, Failure, isDiskFull } from '../platform/failure.ts';
import { packageFile } from '../platform/files/package-root.ts';
import { hangSeconds } from '../platform/hang-limit.ts';
import { ONE_HELPER_THREAD } from '../protocol/build.ts';
import { PROTOCOL_VERSION } from '../protocol/link/frames.ts';
import { readGreeting } from '../protocol/link/greeting.ts';
import { Link, type Serve } from '../protocol/link/link.ts';
import { egressPortsOf } from '../protocol/network.ts';
import { Relay } from '../protocol/relay-client.ts';
import type { EnvironmentRecord } from '../state/store/records.ts';
import { closeWhenSilent, silentFor } from './heartbeat.ts';
import type { Provider } from './providers/provider.ts';

const CONNECT_MS = 30_000;
/** Providers have shorter deadlines of their own, which say more. One step of theirs can be a whole SSH login. */
const providerSeconds = () => Math.max(150, 3 * hangSeconds());
/** How long the relay that is there may stay silent before it is replaced. */
const PATIENCE_MS = { usually: 8000, afterSilence: 3000 };

export interface ConnectOptions {
  signal?: AbortSignal;
  /** The last link was closed because the relay did not answer. */
  wasSilent?: boolean;
}

// Takes the relay from stdin, so that one stream both copies it in and becomes the link.
// Relays know each other's processes by its last line, and by the folder that follows it.
const BOOTSTRAP = `
const [folder, bundle, size, patience] = process.argv.slice(1), fs = require('fs'), file = folder + '/relay-' + bundle + '.cjs';
let code = Buffer.alloc(0);
process.stdin.on('data', function take(chunk) {
  code = Buffer.concat([code, chunk]);
  if (code.length < size) return;
  process.stdin.off('data', take).pause();
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (!fs.existsSync(file)) fs.writeFileSync(file + '.tmp', code), fs.renameSync(file + '.tmp', file);
  require(file).serve({ folder, file, bundle, patienceMs: +patience });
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

/** For a provider's part in connecting. */
export async function askProvider<T>(name: string, question: Promise<T>, signal: AbortSignal): Promise<T> {
  const seconds = providerSeconds();
  const answer = await unlessSilent(
    seconds * 1000,
    untilAborted(
      signal,
      question.then((value) => ({ value })),
    ),
  );
  if (answer) return answer.value;
  const cause = `The engine or machine of ${name} did not answer within ${seconds} s.`;
  throw new Failure('unreachable', cause, 'See `tmux-claude doctor`, and try again.');
}

/** Opens the link to an environment, starting or replacing its relay as needed. */
export async function connect(
  provider: Provider,
  record: EnvironmentRecord,
  serve: Serve,
  { signal = new AbortController().signal, wasSilent }: ConnectOptions = {},
): Promise<Relay> {
  const { code, hash } = relayBundle();
  const lost = (cause: string) =>
    new Failure(
      'unreachable',
      `The link to ${record.name} is down: ${cause}.`,
      'See `tmux-claude env ls`, and try again.',
    );
  const patienceMs = wasSilent ? PATIENCE_MS.afterSilence : PATIENCE_MS.usually;
  const args = [record.relayFolder, hash, String(code.length), String(patienceMs)];
  const opening = provider.open(record.address, ['node', ONE_HELPER_THREAD, '-e', BOOTSTRAP, ...args]);
  const remote = await askProvider(record.name, opening, signal).catch((error) => {
    opening.then((late) => late.disconnect()).catch(() => {});
    throw error;
  });
  const greet = async () => {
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
  };
  try {
    const relay = await unlessSilent(CONNECT_MS, untilAborted(signal, greet()));
    if (!relay) throw lost(silentFor(CONNECT_MS));
    return relay;
  } catch (error) {
    remote.disconnect();
    throw error;
  }
}
