import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import type { Home } from '../../state/settings/home.ts';
import { inUseFile } from '../../state/store/location.ts';

/** Set for a hub that a supervisor has started: how many before it died young, in a row. */
export const REVIVED_VARIABLE = 'TMUX_CLAUDE_REVIVED';

const STEADY_MS = 60_000;
const REARM_MS = 1000;

// It blocks on a pipe that only the hub holds open, so it costs no CPU and wakes the moment that the hub is gone.
// Until then each line from the hub replaces the count of deaths. It starts hubs until one greets it, and then ends,
// since that one has a supervisor of its own.
const SCRIPT = `wanted=$1; shift
while read -r line; do deaths=$line; done
while :; do
  case \${deaths:=0} in 0|1|2) ;; 3|4|5|6|7|8) sleep $((1 << (deaths - 3))) ;; *) sleep 60 ;; esac
  [ -e "$wanted" ] || exit 0
  deaths=$((deaths + 1))
  case $( (${REVIVED_VARIABLE}=$deaths "$@" &) | { read -r greeting; echo "$greeting"; } ) in ready|taken) exit 0 ;; esac
done`;

/** The first count of deaths at which the script pauses. */
const FIRST_PAUSE = 3;

/** A shell that starts `command` when this process ends, for as long as the home's `inUseFile` exists. */
export class Supervisor {
  #shell: ChildProcess | undefined;
  #deaths: number;

  constructor(
    private readonly home: Home,
    private readonly command: string[],
    deaths = 0,
  ) {
    this.#deaths = deaths;
    this.#arm();
    setTimeout(() => this.#tell(0), STEADY_MS).unref();
  }

  /** For a hub that gives way. The client that asked for it is quicker, unless it has gone. */
  static afterPause(home: Home, command: string[]): Supervisor {
    return new Supervisor(home, command, FIRST_PAUSE);
  }

  /** Works in an `exit` listener too. */
  dismiss(): void {
    const shell = this.#shell;
    this.#shell = undefined;
    shell?.kill('SIGKILL');
  }

  #arm(): void {
    const args = ['-c', SCRIPT, 'tmux-claude-supervisor', inUseFile(this.home), ...this.command];
    const shell = spawn('/bin/sh', args, { cwd: '/', detached: true, stdio: ['pipe', 'ignore', 'inherit'] });
    const rearm = () => setTimeout(() => this.#shell === shell && this.#arm(), REARM_MS).unref();
    shell.on('error', rearm).on('exit', rearm);
    shell.stdin?.on('error', () => {});
    this.#shell = shell;
    this.#tell(this.#deaths);
  }

  #tell(deaths: number): void {
    this.#deaths = deaths;
    this.#shell?.stdin?.write(`${deaths}\n`);
  }
}

export function isHubWanted(home: Home): boolean {
  return existsSync(inUseFile(home));
}
