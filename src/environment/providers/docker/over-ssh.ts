import { Agent } from 'node:http';
import { type Duplex, PassThrough } from 'node:stream';
import { Failure } from '../../../platform/failure.ts';
import { openOnMachine } from '../machines.ts';
import type { Address } from '../provider.ts';
import { parseDestination } from '../ssh/destination.ts';
import { joinStreams } from '../ssh/join-streams.ts';
import { resolveTarget } from '../ssh/resolve.ts';
import { sshTransport } from '../ssh/transport.ts';

const NOT_FOUND = 127;

const transport = sshTransport(resolveTarget);

/** As for the docker command, a path after the host names the engine's socket there. */
export function splitSshEndpoint(endpoint: string): { destination: string; socket?: string } {
  const [, destination = endpoint, socket] = /^(ssh:\/\/[^/]*)(\/.+)$/.exec(endpoint) ?? [];
  parseDestination(destination);
  return { destination, socket };
}

/** Gives each request a channel of the one SSH connection, on which the machine's docker command is the socket. */
export function sshAgent(endpoint: string, access: Address): Agent {
  const createConnection = (_options: unknown, done: (error: unknown, socket?: Duplex) => void) => {
    dialEngine(endpoint, access).then((socket) => done(null, socket), done);
  };
  return Object.assign(new Agent(), { createConnection });
}

export async function dialEngine(endpoint: string, access: Address): Promise<Duplex> {
  const { destination, socket: path } = splitSshEndpoint(endpoint);
  const command = ['docker', ...(path ? ['--host', `unix://${path}`] : []), 'system', 'dial-stdio'];
  const { stdin, stdout, exited, disconnect } = await (access.machine
    ? openOnMachine(access, command)
    : transport.open({ ...access, destination }, command));
  let hasAnswered = false;
  // With no answer it is not ended, so that the request fails with the reason and not with "socket hang up".
  const input = stdout.pipe(new PassThrough(), { end: false });
  const socket = joinStreams(input, stdin, disconnect);
  stdout.once('data', () => {
    hasAnswered = true;
    stdout.once('end', () => input.end());
  });
  void exited.then(({ code, stderr }) => {
    if (!hasAnswered && stdout.readableLength === 0) socket.destroy(noAnswer(endpoint, code, stderr));
  });
  return socket;
}

function noAnswer(endpoint: string, code: number | null, stderr: string): Failure {
  const problem = code === NOT_FOUND ? 'that machine has no docker command' : stderr.trim() || 'connection lost';
  return new Failure(
    'engine_unavailable',
    `The Docker engine at ${endpoint} does not answer (${problem}).`,
    'Check that `docker version` works for that user on that machine.',
  );
}
