import { spawn } from 'node:child_process';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import type { Socket } from 'node:net';
import { hubCommand, nextHubProgram, ownHubProgram } from '../../hub/supervision/hub-program.ts';
import { poll } from '../../platform/async/poll.ts';
import { Failure, type FailureData } from '../../platform/failure.ts';
import { parseObject } from '../../platform/json.ts';
import type { Dialer } from '../../protocol/client/client.ts';
import { relayDialer } from '../../protocol/client/relay-dialer.ts';
import { readGreeting } from '../../protocol/link/greeting.ts';
import { dial } from '../../protocol/link/socket.ts';
import { RELAY_VARIABLE, TOKEN_VARIABLE } from '../../protocol/vocabulary.ts';
import { findHome, type Home, hubSocket } from '../../state/settings/home.ts';
import { clientVariables, hubVariables } from '../../state/settings/variables.ts';
import { passedVariables } from './passed-variables.ts';
import { requestStop } from './request-stop.ts';

/** A hub that is stopping finishes its spawns first, and only then gives way. */
const DIAL_TIMEOUT_MS = 90_000;

/** The way to the hub for a process with these variables. It starts the hub if none runs. */
export function hubDialer(variables: NodeJS.ProcessEnv, cwd: string): Dialer {
  if (variables[RELAY_VARIABLE]) return relayDialer(variables);
  const home = findHome(variables);
  return {
    token: variables[TOKEN_VARIABLE],
    hubProgram: ownHubProgram(),
    origin: { cwd, variables: clientVariables(variables) },
    variablesFor: (name, input) => passedVariables(name, input, variables, cwd),
    around: (name, call) =>
      name === 'emergency_stop' && !variables[TOKEN_VARIABLE] ? requestStop(home, call) : call(),
    async dial() {
      const attempt = async () => (await dial(hubSocket(home))) ?? (await startHub(home, variables));
      const socket = await poll(attempt, DIAL_TIMEOUT_MS);
      if (socket) return socket;
      throw new Failure('hub_unavailable', 'A hub holds the store but does not answer.', `See ${home.logFile}.`);
    },
  };
}

/** Starts no hub, and fails with `hub_unavailable` if none runs: something that only watches must not undo `hub stop`. */
export function runningHubDialer(variables: NodeJS.ProcessEnv, cwd: string): Dialer {
  return {
    ...hubDialer(variables, cwd),
    async dial() {
      const socket = await dial(hubSocket(findHome(variables)));
      if (socket) return socket;
      throw new Failure('hub_unavailable', 'The hub is not running.', 'Any `tmux-claude` command starts it.');
    },
  };
}

/** Undefined if another hub is just starting or stopping. */
async function startHub(home: Home, variables: NodeJS.ProcessEnv): Promise<Socket | undefined> {
  mkdirSync(home.state, { recursive: true, mode: 0o700 });
  const log = openSync(home.logFile, 'a', 0o600);
  const [node, ...args] = hubCommand(nextHubProgram(home));
  const hub = spawn(node, args, {
    env: hubVariables(variables, home),
    cwd: '/',
    detached: true,
    stdio: ['ignore', 'pipe', log],
  });
  closeSync(log);
  hub.unref();
  const greeting = hub.stdout && (await readGreeting(hub.stdout));
  hub.stdout?.destroy();
  if (greeting === 'ready' || greeting === 'taken') return dial(hubSocket(home));

  const failure = parseObject(greeting ?? '') as FailureData | undefined;
  throw failure
    ? new Failure(failure.code, failure.message, failure.next)
    : new Failure('hub_unavailable', 'The hub ended as it started.', `See ${home.logFile}.`);
}
