import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { relayBundle } from '../../../environment/connect.ts';
import { deputyFolders } from '../../../hierarchy/delegation.ts';
import { waitAtMost } from '../../../platform/async/deadline.ts';
import { runCommand } from '../../../platform/commands.ts';
import { diskFull, Failure, isDiskFull } from '../../../platform/failure.ts';
import { packageFile } from '../../../platform/files/package-root.ts';
import type { Relay } from '../../../protocol/relay-client.ts';
import type { EnvironmentRecord } from '../../../state/store/records.ts';
import { Channel } from './channel.ts';

const HELLO_MS = 30_000;
/** A deputy that is told to exit finishes its spawns first. */
const START_MS = 120_000;

// Unpacks the files on its stdin into a folder, which appears whole or not at all.
const UNPACK = `
const fs = require('fs'), path = require('path'), folder = process.argv[1], draft = folder + '.' + process.pid, chunks = [];
process.stdin.on('data', (chunk) => chunks.push(chunk)).on('end', () => {
  const files = JSON.parse(require('zlib').gunzipSync(Buffer.concat(chunks)));
  fs.mkdirSync(draft + '/dist', { recursive: true, mode: 0o700 });
  for (const name in files) fs.writeFileSync(path.join(draft, name), files[name], { flush: true });
  fs.renameSync(draft, folder);
});`;

let loaded: { code: Buffer; hash: string } | undefined;

/** Read once, so that an upgrade on disk cannot pair this hub with a deputy of another build. */
export function deputyBundle(): { code: Buffer; hash: string } {
  if (!loaded) {
    const code = readFileSync(packageFile('dist', 'deputy.cjs'));
    loaded = { code, hash: createHash('sha256').update(code).update(relayBundle().hash).digest('hex').slice(0, 16) };
  }
  return loaded;
}

/** Connects to an environment's deputy, starting or replacing it as needed. Its instances notice neither. */
export async function connectToDeputy(relay: Relay, environment: EnvironmentRecord): Promise<Channel> {
  const { home } = deputyFolders(environment.relayFolder);
  const { hash } = deputyBundle();
  const greet = async () => {
    const channel = new Channel(relay, home, environment.name);
    try {
      const { bundle } = await channel.call('deputy.hello', {}, { signal: AbortSignal.timeout(HELLO_MS) });
      if (bundle === hash) return channel;
      await channel.call('deputy.exit', { forGood: false }, { signal: AbortSignal.timeout(HELLO_MS) });
      await waitAtMost(START_MS, channel.link.closed);
    } catch {
      // None runs, or it is just ending.
    }
    channel.link.close();
    return undefined;
  };
  const channel = (await greet()) ?? (await start(relay, environment, join(home, `program-${hash}`)).then(greet));
  if (channel) return channel;
  throw new Failure('unreachable', `The deputy on ${environment.name} does not answer.`, `See ${home}/hub.log there.`);
}

/** Kills the deputy unless it answers within a few seconds. Its start script then starts the next. */
export async function endDeputyIfSilent(relay: Relay, { relayFolder }: EnvironmentRecord): Promise<void> {
  const program = join(deputyFolders(relayFolder).home, `program-${deputyBundle().hash}`, 'dist', 'deputy.cjs');
  await runCommand(relay, { argv: ['node', program, 'end-if-silent'], timeoutMs: HELLO_MS, maxBytes: 4096 });
}

async function start(relay: Relay, { name, kind, relayFolder }: EnvironmentRecord, folder: string): Promise<void> {
  const run = (argv: string[], input?: Readable) =>
    runCommand(relay, { argv, input, timeoutMs: START_MS, maxBytes: 4096 });
  const runOrFail = async (argv: string[], input?: Readable) => {
    const { code, stderr, timedOut } = await run(argv, input);
    if (code === 0) return;
    if (isDiskFull(stderr)) throw diskFull(`in ${name}`);
    const cause = `The deputy did not start on ${name}: ${timedOut ? 'it took too long.' : stderr.trim().slice(-2000)}`;
    throw new Failure('startup_failed', cause, `See ${deputyFolders(relayFolder).home}/hub.log there.`);
  };
  if ((await run(['test', '-d', folder])).code !== 0) {
    // Laid out as the package is, so that the hub finds its relay.
    const files = {
      'package.json': '{}',
      'dist/deputy.cjs': deputyBundle().code.toString(),
      'dist/relay.cjs': relayBundle().code.toString(),
    };
    await runOrFail(['node', '-e', UNPACK, folder], Readable.from([gzipSync(JSON.stringify(files))]));
  }
  await runOrFail(['node', join(folder, 'dist', 'deputy.cjs'), 'install', name, kind]);
}
