import { spawn } from 'node:child_process';
import { connect } from 'node:net';
import { type Duplex, PassThrough } from 'node:stream';
import { promisify } from 'node:util';
import ssh2, { type Client, type ServerHostKeyAlgorithm } from 'ssh2';
import { withDeadline } from '../../../platform/async/deadline.ts';
import { errnoOf, Failure, messageOf, socketProblems, toFailure } from '../../../platform/failure.ts';
import { fromWire, type PublicKey, typeOf } from './host-key.ts';
import { joinStreams } from './join-streams.ts';
import { Signer } from './signer.ts';
import { labelOf, type SshTarget } from './target.ts';

const CONNECT_SECONDS = 20;
/** An agent may ask its owner before it signs. */
const LOG_IN_SECONDS = 30;
const KEEP_ALIVE_SECONDS = 5;
const KEEP_ALIVE_MISSES = 3;
const CLOSE_GRACE_MS = 1000;
const KEPT_STDERR_CHARACTERS = 2000;

const HOST_KEY_ALGORITHMS: [algorithm: ServerHostKeyAlgorithm, keyType: string][] = [
  ['ssh-ed25519', 'ssh-ed25519'],
  ['ecdsa-sha2-nistp256', 'ecdsa-sha2-nistp256'],
  ['ecdsa-sha2-nistp384', 'ecdsa-sha2-nistp384'],
  ['ecdsa-sha2-nistp521', 'ecdsa-sha2-nistp521'],
  ['rsa-sha2-512', 'ssh-rsa'],
  ['rsa-sha2-256', 'ssh-rsa'],
];

export interface SshConnection {
  client: Client;
  label: string;
  closed: Promise<void>;
  close(): void;
}

interface Route {
  socket: Duplex;
  /** What a proxy has said on the side. */
  complaint?(): string;
}

/** Connects, verifies the host key and logs in. */
export async function dial(target: SshTarget): Promise<SshConnection> {
  const { user, hostKey, keepAlive, connectSeconds = CONNECT_SECONDS } = target;
  const label = labelOf(target);
  const signer = new Signer(target);
  const { socket, complaint } = await routeTo(target, connectSeconds);
  const closed = new Promise<void>((resolve) => socket.once('close', () => resolve()));
  const client = new ssh2.Client();
  const intervalMs = Math.min(keepAlive?.seconds || Infinity, KEEP_ALIVE_SECONDS) * 1000;
  const misses = Math.min(keepAlive?.misses || Infinity, KEEP_ALIVE_MISSES);
  let deadline: NodeJS.Timeout | undefined;

  await new Promise<void>((resolve, reject) => {
    const fail = (problem: string) => reject(unreachable(label, problem, complaint?.()));
    deadline = setTimeout(() => fail(`no answer in ${connectSeconds} s`), connectSeconds * 1000);
    client.once('handshake', () => {
      clearTimeout(deadline);
      deadline = setTimeout(() => fail(`logging in took over ${LOG_IN_SECONDS} s`), LOG_IN_SECONDS * 1000);
    });
    void closed.then(() => fail('the connection was closed'));
    client.once('ready', resolve).on('error', (error) => {
      if (error.level === 'agent') return;
      const isRefusal = error.level === 'client-authentication' || /authentication failures/.test(error.message);
      if (isRefusal) reject(signer.refusal());
      else fail(socketProblems[errnoOf(error) ?? ''] ?? error.message);
      socket.destroy();
    });
    client.connect({
      sock: socket,
      username: user,
      agent: signer,
      authHandler: ['none', 'agent'],
      algorithms: { serverHostKey: algorithmsFor(hostKey.expected) },
      // ssh2 takes anything but exactly `false` for a yes, a promise too.
      hostVerifier: (blob: Buffer): boolean => {
        try {
          hostKey.verify(fromWire(blob));
          return true;
        } catch (error) {
          reject(toFailure(error));
          return false;
        }
      },
      readyTimeout: 0,
      keepaliveInterval: intervalMs,
      keepaliveCountMax: Number.MAX_SAFE_INTEGER,
    });
  })
    .catch((error: unknown) => {
      socket.destroy();
      throw error;
    })
    .finally(() => clearTimeout(deadline));

  // ssh2 counts only the answers to its pings, which on a slow line wait behind data. Here any byte is a sign of life.
  const silence = setTimeout(() => socket.destroy(), intervalMs * (misses + 1));
  socket.on('data', () => silence.refresh());
  void closed.then(() => clearTimeout(silence));
  const close = () => {
    client.end();
    setTimeout(() => socket.destroy(), CLOSE_GRACE_MS).unref();
  };
  return { client, label, closed, close };
}

export function unreachable(label: string, problem: string, complaint = ''): Failure {
  return new Failure(
    'unreachable',
    `Cannot reach ${label} over SSH: ${problem.replace(/\.$/, '')}.${complaint && ` The proxy said: ${complaint}`}`,
    'Check the address, and that the machine and its sshd are up.',
  );
}

function algorithmsFor(expected: PublicKey[]): ServerHostKeyAlgorithm[] {
  const rank = (type: string) => (expected.some((key) => typeOf(key) === type) ? 0 : 1);
  return HOST_KEY_ALGORITHMS.toSorted(([, one], [, other]) => rank(one) - rank(other)).map(([name]) => name);
}

async function routeTo(target: SshTarget, seconds: number): Promise<Route> {
  const { host, port, proxyCommand, jump, variables } = target;
  if (proxyCommand) return throughProgram(proxyCommand, variables);
  if (jump) return throughJump(await dial(jump), target, seconds);
  return { socket: connect({ host, port, noDelay: true, autoSelectFamily: true }) };
}

function throughProgram([program = '', ...args]: string[], env: Record<string, string>): Route {
  const child = spawn(program, args, { env, cwd: '/' });
  let stderr = '';
  child.stderr.on('data', (chunk) => {
    stderr = (stderr + chunk).slice(-KEPT_STDERR_CHARACTERS);
  });
  // Its last words on stderr may come after the end of its stdout.
  const input = child.stdout.pipe(new PassThrough(), { end: false });
  child.once('close', () => input.end());
  child.stdout.once('end', () => setTimeout(() => input.end(), CLOSE_GRACE_MS).unref());
  const socket = joinStreams(input, child.stdin, () => {
    child.stdin.destroy();
    child.stdout.destroy();
    child.kill();
  });
  child.on('error', (error) => socket.destroy(new Error(`${program} cannot be run (${errnoOf(error)})`)));
  return { socket, complaint: () => stderr.trim() };
}

async function throughJump(hop: SshConnection, target: SshTarget, seconds: number): Promise<Route> {
  const forward = promisify(hop.client.forwardOut.bind(hop.client));
  const deadline = { timeoutMs: seconds * 1000, late: new Error(`no answer in ${seconds} s`) };
  try {
    const channel = await withDeadline(deadline, () => forward('127.0.0.1', 0, target.host, target.port));
    return { socket: joinStreams(channel, channel, hop.close) };
  } catch (error) {
    hop.close();
    const reason = messageOf(error).replace('(SSH) Channel open failure: ', '');
    throw unreachable(labelOf(target), `${hop.label} does not get through to it (${reason})`);
  }
}
