import { log } from '../../platform/log.ts';
import type { Home } from '../../state/settings/home.ts';
import { MANAGED_VARIABLE } from '../../state/settings/variables.ts';
import { markInUse, unmarkInUse } from '../../state/store/location.ts';
import { hasSuccessor, hubCommand, nextHubProgram } from './hub-program.ts';
import { isHubWanted, REVIVED_VARIABLE, Supervisor } from './supervisor.ts';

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
  get isCalledOff(): boolean {
    return this.#deaths > 0 && !isHubWanted(this.home);
  }

  /** Once the store is open. `storeSetting` is what the next hub opens if nobody tells it otherwise. */
  begin(storeSetting: string): void {
    try {
      markInUse(this.home, storeSetting);
    } catch (error) {
      log('If this hub is killed, only a client will start the next', error);
    }
    // The supervisor that started this hub watches until it is ready. Two would double with each failed start.
    if (this.#deaths > 0) log('The last hub has died, and its supervisor starts this one.');
    else this.#supervise();
  }

  onReady(): void {
    this.#supervise();
    process.on('exit', (code) => code === 0 && this.#end());
  }

  /** The start has failed. A client hears why, and a supervisor that has started this hub tries again. */
  giveUp(): void {
    this.#supervisor?.dismiss();
  }

  #supervise(): void {
    if (!this.#isManaged) this.#supervisor ??= new Supervisor(this.home, hubCommand(), this.#deaths);
  }

  #end(): void {
    this.#supervisor?.dismiss();
    if (hasSuccessor(this.home)) Supervisor.afterPause(this.home, hubCommand(nextHubProgram(this.home)));
    else unmarkInUse(this.home);
  }
}
