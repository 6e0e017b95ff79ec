import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import type { Home } from '../../state/settings/home.ts';
import { inUseFile } from '../../state/store/location.ts';

/** Set for a hub that a supervisor has started: how many before it died young, in a row. */
export const REVIVED_VARIABLE = 'TMUX_CLAUDE_REVIVED';

const STEADY_MS = 60_000;
const REARM_MS = 1000;
const BEAT_SECONDS = 5;
const SILENT_BEATS = 6;

// It blocks on a socket that only the hub holds open, so it costs no CPU and wakes the moment that the hub is gone.
// Each line from the hub is a beat, and says what to do then: "-" for nothing, or else the count of deaths.
// Missed beats are counted, not time, so a machine's sleep is no silence. If the socket can still be written to after
// them, the hub lives, and so its process id is still its own.
// It then starts hubs until one greets it, and ends, since that one has a supervisor of its own.
const SCRIPT = `hub=${process.pid} wanted=$1 deaths=- missed=0; shift
if (echo | read -r -t 1 line) 2>/dev/null; then beat='-t ${BEAT_SECONDS}' start='-t 60'; else beat= start=; fi
while [ $missed -lt ${SILENT_BEATS} ]; do
  if read -r $beat line; then deaths=\${line:-$deaths} missed=0; else missed=$((missed + 1)); fi
done
if (echo >&0) 2>/dev/null && kill -9 "$hub"; then
  echo "$(date -u +%Y-%m-%dT%H:%M:%S.000Z) Process $hub did not answer for ${BEAT_SECONDS * SILENT_BEATS} s, and is ended." >&2
  while read -r line; do :; done 2>/dev/null
fi
[ "$deaths" != - ] || exit 0
while :; do
  case $deaths in 0|1|2) ;; 3|4|5|6|7|8) sleep $((1 << (deaths - 3))) ;; *) sleep 60 ;; esac
  [ -e "$wanted" ] || exit 0
  deaths=$((deaths + 1))
  case $( (${REVIVED_VARIABLE}=$deaths "$@" </dev/null &) | { read -r $start greeting; echo "$greeting"; } ) in ready|taken) exit 0 ;; esac
done`;

/** The first count of deaths at which the script pauses. */
const FIRST_PAUSE = 3;

export interface Successor {
  /** Nothing is started once this home's `inUseFile` is gone. */
  home: Home;
  command: string[];
}

/** A shell that kills this process if it stays silent. After `revive` it also starts a successor when this one ends. */
export class Supervisor {
  #shell: ChildProcess | undefined;
  #deaths: number | '-' = '-';
  #socket: string | undefined;

  /** Without a successor it only watches, for a process that something else starts again. */
  constructor(private readonly successor?: Successor) {
    this.#arm();
    setInterval(() => (!this.#socket || existsSync(this.#socket)) && this.#beat(), BEAT_SECONDS * 1000).unref();
  }

  /** For a hub that gives way. The client that asked for it is quicker, unless it has gone. */
  static afterPause(successor: Successor): void {
    new Supervisor(successor).revive(FIRST_PAUSE);
  }

  /** `deaths` counts the hubs before this one that died young. */
  revive(deaths: number): void {
    if (!this.successor || this.#deaths !== '-') return;
    this.#beat(deaths);
    setTimeout(() => this.#beat(0), STEADY_MS).unref();
  }

  /** From now on this process also counts as silent while its socket is gone, since nobody can then call it. */
  requireSocket(path: string): void {
    this.#socket = path;
  }

  /** Works in an `exit` listener too. */
  dismiss(): void {
    const shell = this.#shell;
    this.#shell = undefined;
    shell?.kill('SIGKILL');
  }

  #arm(): void {
    const { successor } = this;
    const args = successor
      ? ['tmux-claude-supervisor', inUseFile(successor.home), ...successor.command]
      : ['tmux-claude-watchdog', ''];
    // Where /bin/sh is dash, whose `read` has no time limit, there is a bash. Under the name sh it reads no profile.
    const program = existsSync('/bin/bash') ? '/bin/bash' : '/bin/sh';
    const shell = spawn(program, ['-c', SCRIPT, ...args], {
      argv0: 'sh',
      cwd: '/',
      detached: true,
      stdio: ['pipe', 'ignore', 'inherit'],
    });
    const rearm = () => setTimeout(() => this.#shell === shell && this.#arm(), REARM_MS).unref();
    shell.on('error', rearm).on('exit', rearm);
    shell.stdin?.on('error', () => {});
    this.#shell = shell;
    this.#beat();
  }

  #beat(deaths = this.#deaths): void {
    this.#deaths = deaths;
    this.#shell?.stdin?.write(`${deaths}\n`);
  }
}

export function isHubWanted(home: Home): boolean {
  return existsSync(inUseFile(home));
}
