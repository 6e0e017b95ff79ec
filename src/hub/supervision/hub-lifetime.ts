import { log } from '../../platform/log.ts';
import { type Home, hubSocket } from '../../state/settings/home.ts';
import { MANAGED_VARIABLE } from '../../state/settings/variables.ts';
import { markInUse, unmarkInUse } from '../../state/store/location.ts';
import { forgetForcedStop, wasForcedToStopSince } from './forced-stop.ts';
import { hasSuccessor, hubCommand, nextHubProgram } from './hub-program.ts';
import { isHubWanted, REVIVED_VARIABLE, Supervisor } from './supervisor.ts';

/** A service manager starts the next hub well within this time. */
const RESTART_MS = 30_000;

/** Sees to it that there is a hub from now until one is stopped on purpose. The process holds the home's lock. */
export class HubLifetime {
  /** Above 0 if a supervisor has started this hub. */
  readonly #deaths = Number(process.env[REVIVED_VARIABLE]) || 0;
  readonly #isManaged = Boolean(process.env[MANAGED_VARIABLE]);
  #supervisor: Supervisor | undefined;

  constructor(private readonly home: Home) {
    delete process.env[REVIVED_VARIABLE];
    delete process.env[MANAGED_VARIABLE];
  }

  /** `hub stop` came between a hub's death and this one's start. */
  isCalledOff(): boolean {
    if (!this.#isManaged) return this.#deaths > 0 && !isHubWanted(this.home);
    const wasStopped = wasForcedToStopSince(this.home, Date.now() - RESTART_MS);
    // The manager's next start is one that a person has asked for.
    forgetForcedStop(this.home);
    return wasStopped;
  }

  /** As soon as it has the lock, which it would keep from every other hub if it froze. */
  watch(): void {
    this.#supervisor = new Supervisor(this.#isManaged ? undefined : { home: this.home, command: hubCommand() });
  }

  /** Once the store is open. `storeSetting` is what the next hub opens if nobody tells it otherwise. */
  begin(storeSetting: string): void {
    try {
      forgetForcedStop(this.home);
      markInUse(this.home, storeSetting);
    } catch (error) {
      log('If this hub is killed, only a client will start the next', error);
    }
    // The supervisor that started this hub watches until it is ready. Two would double with each failed start.
    if (this.#deaths > 0) log('The last hub has died, and its supervisor starts this one.');
    else this.#supervisor?.revive(0);
  }

  onReady(): void {
    this.#supervisor?.revive(this.#deaths);
    this.#supervisor?.requireSocket(hubSocket(this.home));
    process.on('exit', (code) => code === 0 && this.#end());
  }

  /** The start has failed. A client hears why, and a supervisor that has started this hub tries again. */
  giveUp(): void {
    this.#supervisor?.dismiss();
  }

  #end(): void {
    this.#supervisor?.dismiss();
    const { home } = this;
    if (hasSuccessor(home)) Supervisor.afterPause({ home, command: hubCommand(nextHubProgram(home)) });
    else unmarkInUse(home);
  }
}
